"""Every kind of object that a snapshot is made from. Listing and `rbac` follow from this table."""

from enum import IntEnum
from typing import Any, NamedTuple
from urllib.parse import quote

DRA_GROUP = "resource.k8s.io"
OWN_API_VERSION = "ghostgpu.dev/v1"


class Depth(IntEnum):
    """How much of a cluster is captured. Each includes those before it."""

    FLEET = 0
    USAGE = 1
    WORKLOADS = 2

    @classmethod
    def of(cls, *, usage: bool, workloads: bool) -> "Depth":
        return cls.WORKLOADS if workloads else cls.USAGE if usage else cls.FLEET

    @property
    def flag(self) -> str:
        return f" --{self.name.lower()}" if self else ""


class Kind(NamedTuple):
    """It is listed from `depth` on. Those beyond the fleet are stored only in a case."""

    name: str
    group: str
    plural: str
    depth: Depth
    is_namespaced: bool = False
    is_required: bool = False

    def path(self, version: str, namespace: str = "") -> str:
        root = f"/apis/{self.group}/{version}" if self.group else f"/api/{version}"
        within = (
            f"/namespaces/{quote(namespace, safe='')}" if self.is_namespaced and namespace else ""
        )
        return f"{root}{within}/{self.plural}"


KINDS = {
    kind.name: kind
    for kind in (
        Kind("Node", "", "nodes", Depth.FLEET, is_required=True),
        Kind("ResourceSlice", DRA_GROUP, "resourceslices", Depth.FLEET),
        Kind("DeviceClass", DRA_GROUP, "deviceclasses", Depth.FLEET),
        Kind("DeviceTaintRule", DRA_GROUP, "devicetaintrules", Depth.FLEET),
        Kind("Pod", "", "pods", Depth.USAGE, is_namespaced=True, is_required=True),
        Kind("ResourceClaim", DRA_GROUP, "resourceclaims", Depth.USAGE, is_namespaced=True),
        Kind(
            "ResourceClaimTemplate",
            DRA_GROUP,
            "resourceclaimtemplates",
            Depth.WORKLOADS,
            is_namespaced=True,
        ),
        Kind("Namespace", "", "namespaces", Depth.WORKLOADS),
        Kind("PriorityClass", "scheduling.k8s.io", "priorityclasses", Depth.WORKLOADS),
        Kind(
            "PodDisruptionBudget",
            "policy",
            "poddisruptionbudgets",
            Depth.WORKLOADS,
            is_namespaced=True,
        ),
    )
}
_SUMS = ("NodeUsage", "DeviceUsage")


def listed_kinds(depth: Depth) -> list[Kind]:
    return [kind for kind in KINDS.values() if kind.depth <= depth]


def is_workload(kind: str) -> bool:
    return kind in KINDS and KINDS[kind].depth > Depth.FLEET


def stored_kinds() -> set[str]:
    """What the `kind` column of a snapshot may hold."""
    return {*KINDS, *_SUMS}


def cluster_role(depth: Depth) -> dict[str, Any]:
    """The role that allows exactly these lists."""
    groups: dict[str, list[str]] = {}
    for kind in listed_kinds(depth):
        groups.setdefault(kind.group, []).append(kind.plural)
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "ghostgpu-snapshot" + depth.flag.replace(" --", "-")},
        "rules": [
            {"apiGroups": [group], "resources": plurals, "verbs": ["list"]}
            for group, plurals in groups.items()
        ],
    }
