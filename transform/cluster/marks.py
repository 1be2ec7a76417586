"""What `render` adds to a twin. Each addition is marked, so that reading takes it back."""

import re
from typing import Final

from msgspec.structs import replace

from ghostgpu.snapshot.structs import Taint
from ghostgpu.transform.cluster.objects import Cluster, Node

POOL_LABEL = "ghostgpu.dev/pool"
ADDED = "ghostgpu.dev/added"
# In a redacted snapshot of a twin, the number that was in a node's name.
INDEX = "ghostgpu.dev/index"
# The attribute by which a placeholder's claim finds the shared device that it holds part of.
HELD = "ghostgpu.dev/held"
KWOK = "kwok.x-k8s.io/node"
KWOK_TAINT = Taint(KWOK, "fake", "NoSchedule")
OCCUPANCY: Final = "occupancy"
WORKLOADS: Final = "workloads"
OCCUPANT = "ghostgpu-occupied"
HIGHEST_USER_PRIORITY = 1_000_000_000
STOCK = "stock"

PRESSURE_TAINTS = {
    f"node.kubernetes.io/{state}"
    for state in ("memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable")
}

# A node controller derives these from a node's state.
STATE_TAINTS = {f"node.kubernetes.io/{s}" for s in ("not-ready", "unreachable", "unschedulable")}
_POD_SLOTS = {"pods": "110"}


def is_under_pressure(node: Node) -> bool:
    """A node controller lifts these taints as soon as kwok reports the node healthy."""
    return any(taint.key in PRESSURE_TAINTS for taint in node.taints)


def _lacks_pod_slots(node: Node) -> bool:
    return "pods" not in node.capacity and "pods" not in node.allocatable


def with_pod_slots(node: Node) -> Node:
    if not _lacks_pod_slots(node):
        return node
    return replace(
        node, capacity=node.capacity | _POD_SLOTS, allocatable=node.allocatable | _POD_SLOTS
    )


def schedulable_nodes(cluster: Cluster) -> list[Node]:
    """A dump may leave out pod slots. Where verdicts came from the nodes, they are as they were."""
    is_exact = any(pod.reasons for pod in cluster.pods)
    return cluster.nodes if is_exact else list(map(with_pod_slots, cluster.nodes))


def marked(node: Node, pool: str, *, kwok_taint: bool, load: str | None) -> Node:
    """The node as kwok needs it. `load` is OCCUPANCY or WORKLOADS, if the twin is filled."""
    added = {
        "taint": kwok_taint and all(taint.key != KWOK for taint in node.taints),
        # kwok turns every node Ready.
        "cordon": not node.ready and not node.unschedulable,
        "pressure": node.in_service and is_under_pressure(node),
        **{taint.key: True for taint in node.taints if taint.key in PRESSURE_TAINTS},
        "pods": _lacks_pod_slots(node),
        load or "": bool(load),
    }
    marks = ",".join(mark for mark, is_added in added.items() if is_added)
    return replace(
        with_pod_slots(node),
        labels={POOL_LABEL: pool} | node.labels,
        annotations={KWOK: "fake"} | ({ADDED: marks} if marks else {}) | node.annotations,
        taints=[*node.taints, KWOK_TAINT] if added["taint"] else node.taints,
        unschedulable=not node.in_service or added["pressure"],
    )


def take_back(node: Node, annotations: dict[str, str]) -> list[str] | None:
    """Undo `marked` in place. Returns the marks, or None if the node is no twin's."""
    if node.labels.pop(POOL_LABEL, None) is None:
        return None
    marks = annotations.get(ADDED, "").split(",")
    if "taint" in marks:
        node.taints = [taint for taint in node.taints if taint.key != KWOK]
    if "cordon" in marks and node.unschedulable:
        node.ready = node.unschedulable = False
    if "pressure" in marks:
        node.unschedulable = False
    if node.in_service:
        node.taints = [taint for taint in node.taints if taint.key not in STATE_TAINTS]
    lifted = PRESSURE_TAINTS.intersection(marks) - {taint.key for taint in node.taints}
    node.taints += [Taint(key, effect="NoSchedule") for key in sorted(lifted)]
    if "pods" in marks:
        node.capacity.pop("pods", None)
        node.allocatable.pop("pods", None)
    return marks


def twin_index(name: str, labels: dict[str, str], annotations: dict[str, str]) -> int | None:
    pool = labels.get(POOL_LABEL)
    text = name.removeprefix(f"{pool}-") if pool else annotations.get(INDEX)
    return int(text) if text and re.fullmatch(r"[0-9]{1,6}", text) else None


def drop_mirrored_labels(node: Node) -> None:
    """A node controller copies these two labels to their older names."""
    for key in ("kubernetes.io/arch", "kubernetes.io/os"):
        if key in node.labels and node.labels.get(f"beta.{key}") == node.labels[key]:
            del node.labels[f"beta.{key}"]
