"""Leaves out of a cluster what an older release has no field for, and says so."""

from collections.abc import Callable

from msgspec.structs import replace

from ghostgpu.snapshot.findings import Finding, warning
from ghostgpu.snapshot.model.dra import ResourceClaim, ResourceClaimTemplate
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster import gates
from ghostgpu.transform.cluster.objects import Attribute, Cluster, Device, Slice

_EFFECT_NONE_SINCE = 35


def for_release(cluster: Cluster, minor: int) -> tuple[Cluster, list[Finding]]:
    findings = []
    if minor < gates.LIST_ATTRIBUTES.since and gates.LIST_ATTRIBUTES.is_used(cluster):
        before = _attribute_count(cluster)
        cluster = _each_device(cluster, _with_scalars)
        if lost := before - _attribute_count(cluster):
            message = (
                f"{lost} attribute(s) hold lists, which 1.{minor} lacks, and are left out. "
                "Pass --kube-version 1.36 or later to keep them."
            )
            findings.append(warning("list-attributes-dropped", message))
    if minor < _EFFECT_NONE_SINCE and gates.DEVICE_TAINTS.is_used(cluster):
        # Such a taint only informs, so no verdict changes.
        cluster = _each_device(
            cluster, lambda d: replace(d, taints=[t for t in d.taints if t.effect != "None"])
        )

    is_unneeded = cluster.metadata.workloads and not any(
        pod.spec.required_features for pod in cluster.pods if not pod.node
    )
    lacking = [gate for gate in _WITHOUT if minor < gate.since and gate.is_used(cluster)]
    for gate in lacking:
        cluster = _WITHOUT[gate](cluster)
    if is_unneeded:
        lacking = [gate for gate in lacking if gate is not gates.DECLARED_FEATURES]
    if lacking:
        message = (
            f"1.{minor} lacks {', '.join(gate.name for gate in lacking)}, so those fields are left "
            f"out, and a pod may be placed that the source would refuse. "
            f"Use 1.{max(gate.since for gate in lacking)} or later to keep them."
        )
        findings.append(warning("feature-not-in-release", message))
    return cluster, findings


def _attribute_count(cluster: Cluster) -> int:
    return sum(len(device.attributes) for piece in cluster.slices for device in piece.devices)


def _each_slice(cluster: Cluster, change: Callable[[Slice], Slice]) -> Cluster:
    return replace(cluster, slices=list(map(change, cluster.slices)))


def _each_device(cluster: Cluster, change: Callable[[Device], Device]) -> Cluster:
    return _each_slice(cluster, lambda s: replace(s, devices=list(map(change, s.devices))))


def _with_scalars(device: Device) -> Device:
    scalars = {name: _scalar(value) for name, value in device.attributes.items()}
    return replace(device, attributes={name: value for name, value in scalars.items() if value})


def _scalar(attribute: Attribute) -> Attribute | None:
    """A list of one value means the same as that value."""
    if attribute.listed is None:
        return attribute
    if len(attribute.listed) != 1:
        return None
    return Attribute(
        string=attribute.strings[0] if attribute.strings else None,
        integer=attribute.ints[0] if attribute.ints else None,
        boolean=attribute.bools[0] if attribute.bools else None,
        version=attribute.versions[0] if attribute.versions else None,
    )


def _without_groups(device: Device) -> Device:
    uses = [replace(used, compatibility_groups=[]) for used in device.consumes_counters]
    return replace(device, consumes_counters=uses)


def _without_features(cluster: Cluster) -> Cluster:
    def needing_nothing(pod: Pod) -> Pod:
        return replace(pod, spec=replace(pod.spec, required_features=[]))

    nodes = [replace(node, declared_features=[]) for node in cluster.nodes]
    return replace(cluster, nodes=nodes).having(Pod, map(needing_nothing, cluster.pods))


def _without_derivations(cluster: Cluster) -> Cluster:
    def withheld(claim: ResourceClaim) -> ResourceClaim:
        if not any(part.derived_attributes for part in claim.choices):
            return claim
        return replace(claim, requests=[], constraints=[], withheld="" if claim.allocated else "*")

    for stored in (ResourceClaim, ResourceClaimTemplate):
        cluster = cluster.having(stored, map(withheld, cluster[stored]))
    return cluster


_WITHOUT: dict[gates.Gate, Callable[[Cluster], Cluster]] = {
    gates.DECLARED_FEATURES: _without_features,
    gates.DERIVED_ATTRIBUTES: _without_derivations,
    gates.COMPATIBILITY_GROUPS: lambda cluster: _each_device(cluster, _without_groups),
    gates.NODE_COSTS: lambda cluster: _each_device(
        cluster, lambda device: replace(device, node_allocatable_resources={})
    ),
    gates.NODE_OPERATIONS: lambda cluster: _each_slice(
        cluster, lambda piece: replace(piece, skip_node_operations=[])
    ),
}
