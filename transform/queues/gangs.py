"""The pods of a PodGroup, which Volcano and KAI count alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.quantity import wholes
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.queues.queued import Block, Part


def members_of(cluster: Cluster) -> dict[Key, list[Pod]]:
    members: dict[Key, list[Pod]] = defaultdict(list)
    for pod in cluster.pods:
        if pod.group and not pod.is_terminating:
            members[pod.namespace, pod.group].append(pod)
    return members


def parts_of(pods: list[Pod]) -> list[Part]:
    """Those with no node, and like ones together."""
    alike: dict[object, list[Pod]] = defaultdict(list)
    for pod in pods:
        if not pod.node:
            alike[id(pod.spec), pod.shares].append(pod)
    return [Part(each[0], len(each)) for each in alike.values()]


def first_of(parts: Iterable[Part], most: int | None) -> Iterator[Part]:
    for pod, number in parts:
        taken = number if most is None else min(number, most)
        most = None if most is None else most - taken
        if taken:
            yield (Part(pod, taken))


def requested(parts: Iterable[Part], most: int | None = None) -> Counter[str]:
    total: Counter[str] = Counter()
    for pod, number in first_of(parts, most):
        total.update({name: n * number for name, n in wholes(pod.spec.requests).items()})
    return total


def incomplete(pods: list[Pod], least: int) -> Iterator[Block]:
    if 0 < (made := sum(not pod.spec.gates for pod in pods)) < least:
        yield Block(
            "gang",
            f"Its group needs {least} pods to start together, and only {made} "
            f"{'exists' if made == 1 else 'exist'}. The rest must not wait for these.",
        )
