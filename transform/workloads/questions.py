"""The pods that are asked about, and what a stand-in for the cluster cannot settle for them."""

from collections.abc import Iterable
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.wording import some
from ghostgpu.snapshot.workloads.objects import (
    DEFAULT_SCHEDULER,
    SYSTEM_PRIORITIES,
    Claim,
    Key,
    Pod,
    PriorityClass,
)
from ghostgpu.transform.cluster.objects import Cluster

_Named = TypeVar("_Named")
State = Literal["running", "terminating", "pending", "preempting", "gated"]
EMPTY_FLEET = note(
    "fleet-empty",
    "The snapshot has no usage, so every node counts as empty. "
    "`ghostgpu snapshot --workloads` takes what is running too.",
)


def admit(question: Cluster, cluster: Cluster) -> list[Finding]:
    """Give the question's pods their priorities, and names that no running pod has."""
    classes = [
        *(PriorityClass(name, value) for name, value in SYSTEM_PRIORITIES.items()),
        *cluster.priority_classes,
        *question.priority_classes,
    ]
    by_name = {each.name: each for each in classes}
    by_name[""] = next((each for each in classes[::-1] if each.is_default), PriorityClass(""))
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
    """Where both have an object, the question's wins, but an allocated claim stays as it is."""
    allocated = [claim for claim in cluster.claims if claim.allocated]
    cluster.pods = _merged(cluster.pods, question.pods)
    cluster.claims = _merged(cluster.claims, question.claims, allocated)
    cluster.templates = _merged(cluster.templates, question.templates)
    cluster.budgets = _merged(cluster.budgets, question.budgets)
    cluster.namespaces = _merged(cluster.namespaces, question.namespaces)
    cluster.priority_classes = _merged(cluster.priority_classes, question.priority_classes)
    cluster.metadata = replace(
        cluster.metadata, workloads=True, gaps=cluster.metadata.gaps + question.metadata.gaps
    )


def _merged(*lists: list[_Named]) -> list[_Named]:
    by_key = {
        (getattr(item, "namespace", ""), getattr(item, "name", "")): item
        for items in lists
        for item in items
    }
    return [by_key[key] for key in sorted(by_key)]


def in_queue_order(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.spec.priority, pod.created, pod.key))


def group_numbers(pods: Iterable[Pod]) -> list[int]:
    """The same for pods that one line of a report can speak for."""
    numbers: dict[bytes, int] = {}

    def likeness(pod: Pod) -> bytes:
        claims = [each.template or each.claim for each in pod.claims]
        parts = pod.namespace, pod.controller or pod.labels, pod.spec, claims
        return msgspec.json.encode([*parts, pod.reason, pod.reasons, pod.nominated_node])

    return [numbers.setdefault(likeness(pod), len(numbers) + 1) for pod in pods]


def state(pod: Pod) -> State:
    if pod.is_terminating or pod.node:
        return "terminating" if pod.is_terminating else "running"
    return "gated" if pod.spec.gates else "preempting" if pod.nominated_node else "pending"


def is_for_another_scheduler(pod: Pod) -> bool:
    return pod.spec.scheduler_name != DEFAULT_SCHEDULER


class Claims:
    """The claims and templates of a cluster, as pods refer to them."""

    def __init__(self, cluster: Cluster) -> None:
        self.claims = {claim.key: claim for claim in cluster.claims}
        self.templates = {template.key: template for template in cluster.templates}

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
    globs = {claim.withheld for claim in unsafe}
    keep = " ".join(f"--keep '{glob}'" for glob in (["*"] if "*" in globs else sorted(globs)))
    message = (
        f"The selectors of {some(sorted({claim.name for claim in unsafe}))} cannot be aliased and "
        f"are left out, so there is no verdict for {some([name for _, name in needed])}. "
        f"Pass {keep} with the raw input."
    )
    return [warning("claim-withheld", message)]
