"""What runs on a kwok twin: nothing, a placeholder on each node, or the case's own pods."""

import math
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ghostgpu.render.holders import Holders
from ghostgpu.render.options import RenderOptions
from ghostgpu.render.queues import annotations_for, group_manifest, queue_manifests
from ghostgpu.render.workloads import Workloads, claim_manifest, container
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model import registry
from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.snapshot.model.groups import Group
from ghostgpu.snapshot.model.kueue_workloads import Workload
from ghostgpu.snapshot.model.objects import Manifest, manifest
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.structs import Toleration
from ghostgpu.transform.cluster.marks import (
    ADDED,
    HIGHEST_USER_PRIORITY,
    KWOK,
    OCCUPANCY,
    OCCUPANT,
    is_under_pressure,
)
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.twin.occupancy import withhold_devices, withhold_used
from ghostgpu.transform.twin.stand_ins import with_sums_as_pods
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.pending import in_queue_order

_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
# Admission wants a service account, and a namespace's default one arrives some time later.
_OWN_ACCOUNT = {
    "serviceAccountName": OCCUPANT,
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 0,
}
_PLACEHOLDER = {
    "priorityClassName": OCCUPANT,
    **_OWN_ACCOUNT,
    "tolerations": [{"operator": "Exists"}],
}
SUMMED = warning(
    "occupancy-summed",
    "Each node's pods are one placeholder, so preemption, host ports, and affinity or spread "
    "against running pods are not reproduced. `ghostgpu snapshot --workloads` keeps them.",
)
_COPIED = note(
    "copies-occupied",
    "Copies of a node arrive as full as their original. To add empty nodes, merge a `synth` file "
    "into the snapshot with a second --from.",
)
_WITHHELD = note(
    "devices-withheld",
    "Allocated DRA devices are left out of their slices, so a claim for all of a node's "
    "devices can succeed here and fail in the source. Ask for an exact count instead.",
)


_READMITTED = warning(
    "queues-approximate",
    "One apply cannot set status, so the twin's queueing program lets each group in afresh, the "
    "holders first, and closed queues are open. `ghostgpu replay` does better.",
)


def choose_load(cluster: Cluster, options: RenderOptions) -> "Load":
    if options.workloads:
        return _Pods(cluster, options)
    return _Placeholders(cluster, options) if options.occupied else Load(cluster)


class Load:
    """`cluster` is the twin less whatever the load holds in some way other than by a pod."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.findings: list[Finding] = []

    def first(self) -> Iterator[Manifest]:
        return iter(())

    def on(self, node: str) -> Iterator[Manifest]:
        return iter(())

    def last(self) -> Iterator[Manifest]:
        return iter(())


class _Filled(Load):
    def __init__(self, cluster: Cluster, *, has_placeholders: bool) -> None:
        self._holders = Holders(cluster)
        self._has_occupants = has_placeholders or bool(self._holders.by_node)
        super().__init__(self._holders.cluster)

    def first(self) -> Iterator[Manifest]:
        if self._has_occupants:
            yield manifest("v1", "Namespace", OCCUPANT)
            yield manifest("v1", "ServiceAccount", OCCUPANT, namespace=OCCUPANT)
            yield manifest(
                "scheduling.k8s.io/v1", "PriorityClass", OCCUPANT, value=HIGHEST_USER_PRIORITY
            )
        yield from self._holders.device_class()

    def last(self) -> Iterator[Manifest]:
        """After the nodes, or these pods would fail once and wait while others take their place."""
        for node in self._holders.by_node:
            yield from self._holders.on(node, _PLACEHOLDER)


class _Placeholders(_Filled):
    def __init__(self, cluster: Cluster, options: RenderOptions) -> None:
        self._requests = {used.node: used.requests for used in cluster[NodeUsage]}
        super().__init__(withhold_used(cluster), has_placeholders=bool(self._requests))
        is_withheld = len(cluster[DeviceUsage]) > len(self.cluster[DeviceUsage])
        self.findings = ([SUMMED] if self._requests else []) + ([_WITHHELD] if is_withheld else [])
        if options.scale:
            self.findings.append(_COPIED)

    def on(self, node: str) -> Iterator[Manifest]:
        if (used := self._requests.get(node)) is not None:
            requests = {name: n for name, n in used.items() if name != "pods"}
            spec = {"nodeName": node, **_PLACEHOLDER, "containers": [container(requests)]}
            marks = {ADDED: OCCUPANCY}
            yield manifest("v1", "Pod", node, namespace=OCCUPANT, annotations=marks, spec=spec)


class _Pods(_Filled):
    def __init__(self, cluster: Cluster, options: RenderOptions) -> None:
        with_pods = with_sums_as_pods(cluster)
        super().__init__(withhold_devices(with_pods), has_placeholders=False)
        self._queued = cluster if options.queues else Cluster()
        self._workloads = Workloads(with_pods, annotations_for(self._queued))
        self._tolerations = [Toleration(KWOK, "Exists")] if options.kwok_taint else []
        self._by_node: dict[str, list[Pod]] = defaultdict(list)
        for pod in self._workloads.pods:
            self._by_node[pod.node].append(pod)
        self.findings = ([SUMMED] if cluster.has_only_sums else []) + list(
            _beyond_one_apply(cluster)
        )
        if self._queued.groups:
            self.findings.append(_READMITTED)

    def first(self) -> Iterator[Manifest]:
        yield from super().first()
        workloads = self._workloads
        for namespace in workloads.namespaces():
            metadata = namespace["metadata"]
            if self._has_occupants and metadata["name"] == OCCUPANT:
                continue
            # `kubectl delete -f` could not delete these.
            if metadata["name"] not in _BUILT_IN_NAMESPACES or "labels" in metadata:
                yield namespace
            yield manifest("v1", "ServiceAccount", OCCUPANT, namespace=metadata["name"])
        yield from self._others(registry.Load.BEFORE_PODS)
        queued = self._queued
        groups = sorted(queued.groups, key=lambda each: (not _holds_quota(each), each.created))
        for each in (*queue_manifests(queued), *(group_manifest(g, workloads) for g in groups)):
            yield {key: value for key, value in each.items() if key != "status"}

    def _others(self, when: registry.Load) -> Iterator[Manifest]:
        for each in self._workloads.others(when):
            yield {key: value for key, value in each.items() if key != "status"}

    def on(self, node: str) -> Iterator[Manifest]:
        for pod in self._by_node.get(node, ()):
            # Nothing may evict it, and its devices are withheld instead of claimed.
            spec = replace(pod.spec, tolerations=[Toleration(operator="Exists")])
            yield self._workloads.pod_manifest(replace(pod, spec=spec, claims=[]), **_OWN_ACCOUNT)

    def last(self) -> Iterator[Manifest]:
        yield from super().last()
        waiting, claims = in_queue_order(self._by_node[""]), self._workloads.claims
        wanted = {(pod.namespace, each.claim) for pod in waiting for each in pod.claims}
        yield from (claim_manifest(claims[key]) for key in sorted(wanted & claims.keys()))
        for pod in waiting:
            spec = replace(pod.spec, tolerations=pod.spec.tolerations + self._tolerations)
            yield self._workloads.pod_manifest(replace(pod, spec=spec), **_OWN_ACCOUNT)
        yield from self._others(registry.Load.AFTER_PODS)


def _holds_quota(group: Group) -> bool:
    return isinstance(group, Workload) and bool(group.cluster_queue)


def _beyond_one_apply(cluster: Cluster) -> Iterator[Finding]:
    waiting = [pod for pod in cluster.pods if pod.is_pending]
    lowest = min((pod.spec.priority for pod in cluster.pods if pod.node), default=math.inf)
    caveats = Caveats(cluster)
    losses = {
        "allocated devices are withheld rather than claimed": cluster[DeviceUsage],
        "terminating pods go on running": any(pod.is_terminating for pod in cluster.pods),
        "nominations are lost": any(pod.nominated_node for pod in waiting),
        **{text: True for pod in waiting for text in caveats.of(pod, "twin")},
        "unwell nodes are cordoned": any(
            not n.ready or is_under_pressure(n) for n in cluster.nodes
        ),
        "a preemptor may choose other victims": any(
            not pod.spec.never_preempts and pod.spec.priority > lowest for pod in waiting
        ),
    }
    if said := [loss for loss, applies in losses.items() if applies]:
        yield warning(
            "workloads-approximate",
            f"One apply cannot set status, so verdicts may differ: {'; '.join(said)}. "
            "`ghostgpu replay` does better.",
        )
