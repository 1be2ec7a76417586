"""One entry per kind of row: how it is decoded, redacted and encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from ghostgpu.snapshot.format import Row
from ghostgpu.snapshot.kinds import KINDS
from ghostgpu.snapshot.workloads.intake import workload_row
from ghostgpu.snapshot.workloads.objects import Budget, Claim, Namespace, PriorityClass
from ghostgpu.transform.cluster import fleet_rows as rows
from ghostgpu.transform.cluster import objects
from ghostgpu.transform.cluster.decoding import Decoding, StoredPod, as_stored, decode_pod
from ghostgpu.transform.privacy import claim_rules, workload_rules
from ghostgpu.transform.privacy import fleet_rules as rules
from ghostgpu.transform.privacy.guard import unredactable
from ghostgpu.transform.privacy.policy import Policy

_Stored = TypeVar("_Stored")
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Entry(Generic[_Stored, _Item]):
    """`field` is its list in a `Cluster`, and `order` sorts that list once it is redacted.

    `decode` and `redact` give None for an object that is left out.
    """

    field: str
    stored: type[_Stored]
    decode: Callable[[_Stored, Decoding], _Item | None]
    redact: Callable[[_Item, Policy], _Item | None]
    encode: Callable[[_Item, int], Row]
    order: Callable[[_Item], Any] = attrgetter("name")


def _workload(
    kind: str, field: str, stored: type, redact: Callable[..., Any], decode: Any = as_stored
) -> dict[str, Entry[Any, Any]]:
    order = attrgetter("namespace", "name") if KINDS[kind].is_namespaced else attrgetter("name")
    return {kind: Entry(field, stored, decode, redact, lambda x, _: workload_row(kind, x), order)}


ENTRIES: dict[str, Entry[Any, Any]] = {
    "Node": Entry("nodes", rows.ServedNode, rows.decode_node, rules.node, rows.encode_node),
    "ResourceSlice": Entry(
        "slices",
        rows.ServedSlice,
        rows.decode_slice,
        rules.resource_slice,
        rows.encode_slice,
        attrgetter("driver", "slice_pool.name"),
    ),
    "DeviceClass": Entry(
        "classes", rows.ServedClass, rows.decode_class, rules.device_class, rows.encode_class
    ),
    "NodeUsage": Entry(
        "node_usage",
        objects.NodeUsage,
        as_stored,
        rules.node_usage,
        rows.encode_node_usage,
        attrgetter("node"),
    ),
    "DeviceUsage": Entry(
        "device_usage",
        objects.DeviceUsage,
        as_stored,
        rules.device_usage,
        rows.encode_device_usage,
        attrgetter("driver", "slice_pool", "device"),
    ),
    **_workload("Namespace", "namespaces", Namespace, workload_rules.namespace),
    **_workload("PriorityClass", "priority_classes", PriorityClass, workload_rules.priority_class),
    **_workload("PodDisruptionBudget", "budgets", Budget, workload_rules.budget),
    **_workload("ResourceClaimTemplate", "templates", Claim, claim_rules.template),
    **_workload("ResourceClaim", "claims", Claim, claim_rules.claim),
    **_workload("Pod", "pods", StoredPod, workload_rules.pod, decode_pod),
}


def entry_for(kind: str) -> Entry[Any, Any]:
    if kind not in ENTRIES:
        raise unredactable(f"the kind {kind} has no entry")
    return ENTRIES[kind]
