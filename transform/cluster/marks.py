"""What `render` adds to a twin. Each addition is marked, so that reading takes it back."""

from msgspec.structs import replace

from ghostgpu.transform.cluster.objects import Node, Taint

POOL_LABEL = "ghostgpu.dev/pool"
ADDED = "ghostgpu.dev/added"
KWOK = "kwok.x-k8s.io/node"
KWOK_TAINT = Taint(KWOK, "fake", "NoSchedule")
OCCUPANCY = "occupancy"
STOCK = "stock"

_POD_SLOTS = "110"


def marked(node: Node, pool: str, *, kwok_taint: bool, is_occupied: bool) -> Node:
    """The node as kwok needs it."""
    added = {
        "taint": kwok_taint and all(taint.key != KWOK for taint in node.taints),
        # kwok turns every node Ready.
        "cordon": not node.ready and not node.unschedulable,
        "pods": "pods" not in node.capacity and "pods" not in node.allocatable,
        OCCUPANCY: is_occupied,
    }
    marks = ",".join(mark for mark, is_added in added.items() if is_added)
    slots = {"pods": _POD_SLOTS} if added["pods"] else {}
    return replace(
        node,
        labels={POOL_LABEL: pool} | node.labels,
        annotations={KWOK: "fake"} | ({ADDED: marks} if marks else {}) | node.annotations,
        taints=[*node.taints, KWOK_TAINT] if added["taint"] else node.taints,
        unschedulable=not node.in_service,
        capacity=node.capacity | slots,
        allocatable=node.allocatable | slots,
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
    if "pods" in marks:
        node.capacity.pop("pods", None)
        node.allocatable.pop("pods", None)
    return marks
