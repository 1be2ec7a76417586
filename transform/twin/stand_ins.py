"""One pod for many, where the many are unknown or cannot matter singly."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ghostgpu.snapshot.model.dra import AllocatedDevice, ResourceClaim
from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.model.requests import texts
from ghostgpu.snapshot.quantity import amount
from ghostgpu.snapshot.structs import LabelSelector
from ghostgpu.snapshot.workloads.usage import summed
from ghostgpu.transform.cluster.marks import HIGHEST_USER_PRIORITY, OCCUPANT
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.twin.occupancy import less_pod_slots


def with_sums_as_pods(cluster: Cluster) -> Cluster:
    """Usage that no pod or claim of the cluster accounts for gets one that does."""
    if cluster.has_only_sums:
        used = {each.node: (each.requests, HIGHEST_USER_PRIORITY) for each in cluster[NodeUsage]}
        cluster = _with_stand_ins(cluster, cluster.pods, used)
    if any(claim.allocated for claim in cluster[ResourceClaim]):
        return cluster
    held = (
        AllocatedDevice(each.driver, each.slice_pool, each.device, consumed=each.consumed)
        for each in cluster[DeviceUsage]
    )
    claims = [
        ResourceClaim(OCCUPANT, f"device-{n}", allocated=[each]) for n, each in enumerate(held)
    ]
    return cluster.having(ResourceClaim, cluster[ResourceClaim] + claims)


def highest_preemptor(pods: Iterable[Pod]) -> int | None:
    return max((pod.spec.priority for pod in pods if not pod.spec.never_preempts), default=None)


def with_bystanders_merged(cluster: Cluster, movable: Sequence[Pod] | None = None) -> Cluster:
    """A bystander takes up room, and no Pending pod can preempt it, select it or clash with it.

    If pods are `movable`, those count as Pending too, and so do any that might be preempted.
    """
    waiting = [*(pod for pod in cluster.pods if pod.is_pending), *(movable or ())]
    preempts_below = highest_preemptor(waiting)
    if movable is not None and preempts_below is not None:
        waiting += (pod for pod in cluster.pods if pod.spec.priority < preempts_below)
    asked = {pod.key for pod in waiting}
    selectors = _selectors(waiting)
    mounted = {(pod.namespace, each.claim) for pod in waiting for each in pod.volumes}
    has_groups = bool(cluster.groups)
    wants_ports = any(pod.spec.host_ports for pod in waiting)

    def is_bystander(pod: Pod) -> bool:
        spec = pod.spec
        return not (
            not pod.node
            or pod.key in asked
            or pod.namespace == OCCUPANT
            or pod.claims
            or (has_groups and (pod.group or pod.part == "reservation"))
            or any((pod.namespace, each.claim) in mounted for each in pod.volumes)
            or (preempts_below is not None and spec.priority < preempts_below)
            or (wants_ports and spec.host_ports)
            or (spec.affinity and spec.pod_terms)
            or any(selector.selects(pod.labels) for selector in selectors)
        )

    singles: list[Pod] = []
    requests: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    lowest: dict[str, int] = {}
    for pod in cluster.pods:
        if is_bystander(pod):
            requests[pod.node].update([*pod.spec.requests.items(), ("pods", "1")])
            lowest[pod.node] = min(pod.spec.priority, lowest.get(pod.node, pod.spec.priority))
        else:
            singles.append(pod)
    used = {node: (texts(summed(each)), lowest[node]) for node, each in requests.items()}
    return _with_stand_ins(cluster, singles, used)


def _selectors(pods: list[Pod]) -> list[LabelSelector]:
    specs = {id(pod.spec): pod.spec for pod in pods}.values()
    found = [term.label_selector for spec in specs for term in spec.pod_terms]
    found += [spread.label_selector for spec in specs for spread in spec.spread]
    return list({repr(selector): selector for selector in found if selector}.values())


def _with_stand_ins(
    cluster: Cluster, others: list[Pod], used: dict[str, tuple[dict[str, str], int]]
) -> Cluster:
    """`used` has a node's requests, `pods` among them, and the priority that holds them."""
    stand_ins = [
        Pod(
            OCCUPANT,
            node,
            PodSpec({name: n for name, n in requests.items() if name != "pods"}, priority=priority),
            node=node,
        )
        for node, (requests, priority) in used.items()
    ]
    nodes = [
        less_pod_slots(node, amount(used[node.name][0].get("pods"))) if node.name in used else node
        for node in cluster.nodes
    ]
    return replace(cluster, nodes=nodes).having(Pod, others + stand_ins)
