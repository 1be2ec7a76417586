"""Everything that `snapshot` lists, and the role that allows exactly that."""

from typing import Any

from ghostgpu.snapshot.format import CLUSTER_KINDS
from ghostgpu.snapshot.usage import Usage

DRA_GROUP = "resource.k8s.io"
RESOURCES = {
    "Node": ("", "nodes"),
    "ResourceSlice": (DRA_GROUP, "resourceslices"),
    "DeviceClass": (DRA_GROUP, "deviceclasses"),
    "Pod": ("", "pods"),
    "ResourceClaim": (DRA_GROUP, "resourceclaims"),
}


def cluster_role(*, usage: bool) -> dict[str, Any]:
    groups: dict[str, list[str]] = {}
    for kind in CLUSTER_KINDS + (Usage.KINDS if usage else ()):
        group, plural = RESOURCES[kind]
        groups.setdefault(group, []).append(plural)
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "ghostgpu-snapshot-usage" if usage else "ghostgpu-snapshot"},
        "rules": [
            {"apiGroups": [group], "resources": plurals, "verbs": ["list"]}
            for group, plurals in groups.items()
        ],
    }
