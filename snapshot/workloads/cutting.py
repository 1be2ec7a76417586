"""From a served object to what a case keeps of it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from ghostgpu.snapshot.structs import Requirement, Term
from ghostgpu.snapshot.workloads import served
from ghostgpu.snapshot.workloads.objects import (
    DEFAULT_SCHEDULER,
    Budget,
    Claim,
    HostPort,
    LabelSelector,
    Namespace,
    Pod,
    PodClaim,
    PodSpec,
    PriorityClass,
    Request,
    Workload,
)
from ghostgpu.snapshot.workloads.requests import is_resize_refused, pod_requests

_NO_CONDITION = served.Condition()
_NO_OWNER = served.Owner()
_REMEMBERED_SUMS = 4096
_sums: dict[bytes, dict[str, str]] = {}


def cut_pod(given: served.Pod) -> Pod | None:
    """None for a pod that has finished."""
    metadata, status = given.metadata, given.status
    if status.phase in ("Succeeded", "Failed"):
        return None
    conditions = {condition.type: condition for condition in status.conditions}
    verdict = (
        _NO_CONDITION if given.spec.node_name else conditions.get("PodScheduled", _NO_CONDITION)
    )
    disruption = conditions.get("DisruptionTarget", _NO_CONDITION)
    owner = next((each for each in metadata.owner_references if each.controller), _NO_OWNER)
    return Pod(
        namespace=_namespace(given),
        name=metadata.name,
        spec=_spec(given),
        labels=metadata.labels,
        controller_kind=owner.kind,
        controller=owner.name,
        created=_seconds(metadata.creation_timestamp),
        started=_seconds(status.start_time),
        node=given.spec.node_name,
        nominated_node="" if given.spec.node_name else status.nominated_node_name,
        is_terminating=bool(metadata.deletion_timestamp),
        is_preempted=(disruption.status, disruption.reason) == ("True", "PreemptionByScheduler"),
        claims=_claims(given),
        reason=verdict.reason,
        message=verdict.message,
    )


def _namespace(given: served.Object) -> str:
    return given.metadata.namespace or "default"


def _seconds(timestamp: str | None) -> int:
    try:
        return int(datetime.fromisoformat(timestamp).timestamp()) if timestamp else 0
    except (ValueError, OverflowError):
        return 0


def _claims(given: served.Pod) -> list[PodClaim]:
    made = {each.name: each.resource_claim_name for each in given.status.resource_claim_statuses}
    return [
        PodClaim(
            each.name,
            each.resource_claim_name or made.get(each.name, ""),
            each.resource_claim_template_name,
        )
        for each in given.spec.resource_claims
        # An entry with no name in it says that the pod turned out to need no claim.
        if made.get(each.name) != ""
    ]


def _spec(pod: served.Pod) -> PodSpec:
    given, labels = pod.spec, pod.metadata.labels
    spec = PodSpec(
        requests=_requests(given, pod.status),
        scheduler_name=given.scheduler_name or DEFAULT_SCHEDULER,
        gates=[gate.name for gate in given.scheduling_gates],
        priority=given.priority,
        priority_class_name=given.priority_class_name,
        never_preempts=given.preemption_policy == "Never",
        node_selector=given.node_selector,
        affinity=given.affinity,
        tolerations=given.tolerations,
        spread=given.topology_spread_constraints,
        host_ports=_host_ports(given),
        has_volume_claims=any(v.persistent_volume_claim or v.ephemeral for v in given.volumes),
        is_in_pod_group=given.scheduling_group is not None,
        required_features=_required_features(given),
    )
    for spread in spec.spread:
        _merge_keys(spread.label_selector, spread.match_label_keys, "In", labels)
    if spec.affinity:
        for term in spec.pod_terms:
            _merge_keys(term.label_selector, term.match_label_keys, "In", labels)
            _merge_keys(term.label_selector, term.mismatch_label_keys, "NotIn", labels)
        # A DaemonSet's pods differ only in this, which says nothing once they are bound.
        if spec.node_terms == [pin_to(given.node_name)]:
            spec.affinity.node_affinity = None
    return spec


def pin_to(node: str) -> Term:
    return Term(match_fields=[Requirement("metadata.name", "In", [node])])


def _requests(spec: served.PodSpec, status: served.PodStatus) -> dict[str, str]:
    """Adding fractions is slow, and most pods are like one just seen."""
    inputs = (
        [(each.name, each.resources, each.restart_policy) for each in spec.init_containers],
        [(each.name, each.resources) for each in spec.containers],
        (spec.resources, spec.overhead, is_resize_refused(status)),
        (status.resources, status.allocated_resources),
        status.node_allocatable_resource_claim_statuses,
        (status.container_statuses, status.init_container_statuses),
    )
    key = msgspec.msgpack.encode(inputs)
    if key not in _sums:
        if len(_sums) >= _REMEMBERED_SUMS:
            _sums.clear()
        _sums[key] = pod_requests(spec, status)
    return _sums[key]


def _host_ports(spec: served.PodSpec) -> list[HostPort]:
    sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
    return [
        HostPort(port.host_port or port.container_port, port.protocol or "TCP", port.host_ip)
        for container in sidecars + spec.containers
        for port in container.ports
        if port.host_port or spec.host_network
    ]


def _required_features(spec: served.PodSpec) -> list[str]:
    """What the scheduler looks for in a node's `declaredFeatures`."""
    features = set()
    for container in spec.init_containers + spec.containers:
        for rule in container.restart_policy_rules:
            if rule.action == "RestartAllContainers":
                features.add("RestartAllContainersOnContainerExits")
        for mount in container.volume_mounts:
            if mount.bind_mount_options:
                features.add("VolumeBindMountOptions")
    if spec.host_network and not spec.host_users:
        features.add("UserNamespacesHostNetworkSupport")
    return sorted(features)


def _merge_keys(
    selector: LabelSelector | None, keys: list[str], operator: str, labels: dict[str, str]
) -> None:
    if selector:
        named = {requirement.key for requirement in selector.match_expressions}
        selector.match_expressions += [
            Requirement(key, operator, [labels[key]])
            for key in keys
            if key in labels and key not in named
        ]
    keys.clear()


def cut_claim(given: served.Claim) -> Claim:
    claim, allocation = _claim(given, given.spec.devices), given.status.allocation
    claim.allocated, claim.node_selector = allocation.devices.results, allocation.node_selector
    claim.reserved_for = [consumer.name for consumer in given.status.reserved_for]
    return claim


def cut_template(given: served.Template) -> Claim:
    return _claim(given, given.spec.spec.devices)


def _claim(given: served.Object, devices: served.Devices) -> Claim:
    def lifted(request: Request) -> Request:
        """Up to v1beta1, what `exactly` holds stands in the request itself."""
        if not request.device_class_name:
            return request
        return Request(request.name, exactly=msgspec.structs.replace(request, name=""))

    requests = list(map(lifted, devices.requests))
    return Claim(_namespace(given), given.metadata.name, requests, devices.constraints)


def cut_namespace(given: served.Object) -> Namespace:
    return Namespace(given.metadata.name, given.metadata.labels)


def cut_priority_class(given: served.PriorityClass) -> PriorityClass:
    never_preempts = given.preemption_policy == "Never"
    return PriorityClass(given.metadata.name, given.value, never_preempts, given.global_default)


def cut_budget(given: served.Budget) -> Budget:
    allowed = given.status.disruptions_allowed
    return Budget(_namespace(given), given.metadata.name, given.spec.selector, allowed)


CUTS: dict[str, tuple[type[served.Object], Callable[[Any], Workload | None]]] = {
    "Pod": (served.Pod, cut_pod),
    "ResourceClaim": (served.Claim, cut_claim),
    "ResourceClaimTemplate": (served.Template, cut_template),
    "Namespace": (served.Object, cut_namespace),
    "PriorityClass": (served.PriorityClass, cut_priority_class),
    "PodDisruptionBudget": (served.Budget, cut_budget),
}
