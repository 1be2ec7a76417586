"""The pods that are asked about, and what a stand-in for the cluster cannot settle for them."""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from ghostgpu.snapshot.findings import Finding, keep_advice, note, warning
from ghostgpu.snapshot.model.core import SYSTEM_PRIORITIES, Priority
from ghostgpu.snapshot.model.dra import Claim, Template
from ghostgpu.snapshot.model.objects import Key, Stored
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER, Pod, PodSpec
from ghostgpu.snapshot.model.storage import PersistentVolumeClaim
from ghostgpu.snapshot.quantity import amount
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.cluster.objects import Cluster

_CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"
State = Literal["running", "terminating", "pending", "preempting", "gated"]
EMPTY_FLEET = note(
    "fleet-empty",
    "The snapshot has no usage, so every node counts as empty. "
    "`ghostgpu snapshot --workloads` takes what is running too.",
)


def admit(question: Cluster, cluster: Cluster) -> list[Finding]:
    """Give the question's pods their priorities, and names that no running pod has."""
    classes = [
        *(Priority(name, value) for name, value in SYSTEM_PRIORITIES.items()),
        *cluster[Priority],
        *question[Priority],
    ]
    by_name = {each.name: each for each in classes}
    by_name[""] = next((each for each in classes[::-1] if each.is_default), Priority(""))
    running = {pod.key for pod in cluster.pods if not pod.is_pending}
    unknown = 0
    for pod in question.pods:
        if known := by_name.get(pod.spec.priority_class_name):
            if not pod.spec.priority:
                never = known.never_preempts or pod.spec.never_preempts
                pod.spec.priority, pod.spec.never_preempts = known.value, never
        else:
            unknown += not pod.spec.priority
        while pod.key in running:
            pod.name += "-again"
    message = (
        f"{unknown} pod(s) name a PriorityClass that is not in the input, and get priority 0. "
        "Add the class to the workload file."
    )
    return [warning("priority-class-unknown", message)] if unknown else []


def add_question(cluster: Cluster, question: Cluster) -> None:
    """Where both have an object, the question's wins, but a claim that is met stays as it is."""
    for stored, added in question.objects.items():
        held = filter(_holds_something, cluster.objects.get(stored, ()))
        by_key = {item.key: item for item in (*cluster[stored], *added, *held)}
        cluster.objects[stored] = [by_key[key] for key in sorted(by_key)]
    cluster.metadata = replace(
        cluster.metadata, workloads=True, gaps=cluster.metadata.gaps + question.metadata.gaps
    )


def _holds_something(item: Stored) -> bool:
    is_allocated = isinstance(item, Claim) and bool(item.allocated)
    return is_allocated or (isinstance(item, PersistentVolumeClaim) and item.is_bound)


def in_queue_order(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.spec.priority, pod.created, pod.key))


def group_numbers(pods: Iterable[Pod], more: Callable[[Pod], object] = lambda _: 0) -> list[int]:
    """The same for pods that one line of a report can speak for."""
    numbers: dict[bytes, int] = {}

    def likeness(pod: Pod) -> bytes:
        claims = [each.template or each.claim for each in pod.claims]
        parts = pod.namespace, pod.controller or pod.labels, pod.spec, claims, pod.shares
        return msgspec.json.encode([*parts, pod.reason, pod.reasons, pod.nominated_node, more(pod)])

    return [numbers.setdefault(likeness(pod), len(numbers) + 1) for pod in pods]


def state(pod: Pod) -> State:
    if pod.is_terminating or pod.node:
        return "terminating" if pod.is_terminating else "running"
    return "gated" if pod.spec.gates else "preempting" if pod.nominated_node else "pending"


def is_for_another_scheduler(pod: Pod) -> bool:
    return pod.spec.scheduler_name != DEFAULT_SCHEDULER


def served_by_classes(spec: PodSpec, cluster: Cluster) -> list[str]:
    """The extended resources that DRA devices may satisfy."""
    offered = {each.extended_resource_name for each in cluster.classes}
    return [
        name
        for name, quantity in spec.requests.items()
        if amount(quantity) and (name in offered or name.startswith(_CLASS_RESOURCE))
    ]


class Claims:
    """The claims and templates of a cluster, as pods refer to them."""

    def __init__(self, cluster: Cluster) -> None:
        self.claims = {claim.key: claim for claim in cluster[Claim]}
        self.templates = {template.key: template for template in cluster[Template]}

    def of(self, pod: Pod) -> list[Claim]:
        found = (
            self.claims.get((pod.namespace, each.claim))
            or self.templates.get((pod.namespace, each.template))
            for each in pod.claims
        )
        return list(filter(None, found))

    def is_short_of(self, pod: Pod) -> bool:
        return len(self.of(pod)) < len(pod.claims)

    def withheld_from(self, pod: Pod) -> list[Claim]:
        return [claim for claim in self.of(pod) if claim.withheld]


def withheld_findings(cluster: Cluster) -> list[Finding]:
    claims = Claims(cluster)
    needed: dict[Key, list[Claim]] = {
        pod.key: withheld
        for pod in cluster.pods
        if pod.claims and pod.is_pending and (withheld := claims.withheld_from(pod))
    }
    if not needed:
        return []
    unsafe = [claim for each in needed.values() for claim in each]
    keeps = {name for claim in unsafe for name in claim.withheld.split()}
    message = (
        f"The selectors of {some(sorted({claim.name for claim in unsafe}))} cannot be aliased and "
        f"are left out, so there is no verdict for {some([name for _, name in needed])}. "
        f"{keep_advice(keeps)}"
    )
    return [warning("claim-withheld", message)]
