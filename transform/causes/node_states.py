"""The nodes that are unwell, or that a controller is working on."""

import re

from ghostgpu.snapshot.model.fleet import NodeCondition
from ghostgpu.transform.cluster.objects import Cluster, Node
from ghostgpu.transform.hardware.tables import is_health_taint, table


def unfit_nodes(cluster: Cluster) -> dict[int, str]:
    """By a node's number, what it is said to be."""
    ailing = {each.node for each in cluster[NodeCondition]}
    states = (_state(node, is_ailing=node.name in ailing) for node in cluster.nodes)
    return {number: state for number, state in enumerate(states) if state}


def _state(node: Node, *, is_ailing: bool) -> str | None:
    for row in table("node-states")["states"]:
        is_tainted = any(re.fullmatch(p, t.key) for p in row.get("taints", ()) for t in node.taints)
        labels = row.get("labels", {}).items()
        if is_tainted or any(re.fullmatch(p, node.labels.get(key, "")) for key, p in labels):
            return str(row["is"])
    is_unwell = is_ailing or not node.ready or any(is_health_taint(t.key) for t in node.taints)
    return "unwell" if is_unwell else None
