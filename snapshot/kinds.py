"""Every kind of object that a snapshot is made from. Listing and `rbac` follow from this table."""

from enum import IntEnum
from typing import Any, NamedTuple

DRA_GROUP = "resource.k8s.io"
OWN_API_VERSION = "ghostgpu.dev/v1"


class Depth(IntEnum):
    """How much of a cluster is captured. Each includes those before it."""

    FLEET = 0
    USAGE = 1

    @property
    def flag(self) -> str:
        return f" --{self.name.lower()}" if self else ""


class Kind(NamedTuple):
    name: str
    group: str
    plural: str
    depth: Depth
    is_namespaced: bool = False
    is_required: bool = False


KINDS = {
    kind.name: kind
    for kind in (
        Kind("Node", "", "nodes", Depth.FLEET, is_required=True),
        Kind("ResourceSlice", DRA_GROUP, "resourceslices", Depth.FLEET),
        Kind("DeviceClass", DRA_GROUP, "deviceclasses", Depth.FLEET),
        Kind("Pod", "", "pods", Depth.USAGE, is_namespaced=True, is_required=True),
        Kind("ResourceClaim", DRA_GROUP, "resourceclaims", Depth.USAGE, is_namespaced=True),
    )
}
_SUMS = ("NodeUsage", "DeviceUsage")


def listed_kinds(depth: Depth) -> list[Kind]:
    return [kind for kind in KINDS.values() if kind.depth <= depth]


def stored_kinds() -> set[str]:
    """What the `kind` column of a snapshot may hold."""
    return {*(kind.name for kind in listed_kinds(Depth.FLEET)), *_SUMS}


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
