"""The feature gates without which a server drops fields, and says nothing of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ghostgpu.snapshot.model.dra import CLASS_RESOURCE, ResourceClaim
from ghostgpu.transform.cluster.objects import Cluster, Device, has_lists


class Gate(NamedTuple):
    """`since` and `default_since` are minor releases. `api` must be served while it is off."""

    name: str
    since: int
    default_since: int | None
    is_used: Callable[[Cluster], bool]
    api: str | None = None

    def needs_setting(self, minor: int) -> bool:
        return self.since <= minor and (self.default_since is None or minor < self.default_since)


def _devices(cluster: Cluster) -> Iterator[Device]:
    return (device for piece in cluster.slices for device in piece.devices)


def _asks_for_shares(claim: ResourceClaim) -> bool:
    is_distinct = any(each.distinct_attribute for each in claim.constraints)
    return is_distinct or any(part.capacity for part in claim.choices)


PARTITIONS = Gate(
    "DRAPartitionableDevices",
    33,
    36,
    lambda cluster: any(s.shared_counters or s.per_device_node_selection for s in cluster.slices),
)
DEVICE_TAINTS = Gate(
    "DRADeviceTaints",
    33,
    36,
    lambda cluster: (
        any(device.taints for device in _devices(cluster))
        or any(part.tolerations for claim in cluster.claims_and_templates for part in claim.choices)
    ),
    # Without this API the scheduler waits for ever on its informer for taint rules.
    api="resource.k8s.io/v1alpha3",
)
SHARED_DEVICES = Gate(
    "DRAConsumableCapacity",
    34,
    36,
    lambda cluster: (
        any(device.allow_multiple_allocations for device in _devices(cluster))
        or any(map(_asks_for_shares, cluster.claims_and_templates))
    ),
)
BINDING_CONDITIONS = Gate(
    "DRADeviceBindingConditions",
    34,
    36,
    lambda cluster: any(d.binds_to_node or d.binding_conditions for d in _devices(cluster)),
)
EXTENDED_RESOURCES = Gate(
    "DRAExtendedResource",
    34,
    36,
    lambda cluster: (
        any(each.extended_resource_name for each in cluster.classes)
        or (
            not cluster.is_before(36)
            and any(
                name.startswith(CLASS_RESOURCE) for p in cluster.pods for name in p.spec.requests
            )
        )
    ),
)
LIST_ATTRIBUTES = Gate(
    "DRAListTypeAttributes",
    36,
    None,
    lambda cluster: has_lists(_devices(cluster)),
)
COMPATIBILITY_GROUPS = Gate(
    "DRADeviceCompatibilityGroups",
    37,
    None,
    lambda cluster: any(
        used.compatibility_groups for each in _devices(cluster) for used in each.consumes_counters
    ),
)
NODE_COSTS = Gate(
    "DRANodeAllocatableResources",
    # 1.36 has the gate too, but under it another field.
    37,
    None,
    lambda cluster: any(device.node_allocatable_resources for device in _devices(cluster)),
)
NODE_OPERATIONS = Gate(
    "DRAOptionalNodeOperations",
    37,
    None,
    lambda cluster: any(piece.skip_node_operations for piece in cluster.slices),
)
DERIVED_ATTRIBUTES = Gate(
    "DRADerivedAttributes",
    37,
    None,
    lambda cluster: any(
        p.derived_attributes for c in cluster.claims_and_templates for p in c.choices
    ),
)
RESTARTS_ALL: Gate = Gate(
    "RestartAllContainersOnContainerExits",
    35,
    36,
    lambda cluster: any(RESTARTS_ALL.name in pod.spec.required_features for pod in cluster.pods),
)
DECLARED_FEATURES = Gate(
    "NodeDeclaredFeatures",
    35,
    36,
    lambda cluster: (
        any(node.declared_features for node in cluster.nodes) or RESTARTS_ALL.is_used(cluster)
    ),
)
GATES = (
    BINDING_CONDITIONS,
    COMPATIBILITY_GROUPS,
    DECLARED_FEATURES,
    DERIVED_ATTRIBUTES,
    DEVICE_TAINTS,
    EXTENDED_RESOURCES,
    LIST_ATTRIBUTES,
    NODE_COSTS,
    NODE_OPERATIONS,
    PARTITIONS,
    RESTARTS_ALL,
    SHARED_DEVICES,
)


def gates_to_set(cluster: Cluster, minor: int) -> list[Gate]:
    """Those that the cluster uses, and that this release has but leaves off."""
    return sorted(gate for gate in GATES if gate.needs_setting(minor) and gate.is_used(cluster))
