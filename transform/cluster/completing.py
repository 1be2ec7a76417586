"""Makes up the least that is missing from a partial input, so that it still gives a twin."""

import json
import re
from collections import Counter

from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.cluster.gates import NODE_COSTS
from ghostgpu.transform.cluster.objects import HOSTNAME, REGISTRATIONS, Cluster, Node

_MADE_UP = {"cpu": "64", "memory": "512Gi"}
_CUT = "..."
_MOST_CARDS = 64
_JSON_FIELD = re.compile(r'"\w+":\s*(?:"[^"\\]*"|0|[1-9]\d{0,17}|true|false)(?=[,}])', re.ASCII)


def complete_nodes(cluster: Cluster, *, has_stand_ins: bool) -> Counter[str]:
    """Returns what was made up, by finding."""
    gaps: Counter[str] = Counter()
    if not cluster.nodes:
        pieces = cluster.slices
        names = {s.node_name for s in pieces} | {d.node_name for s in pieces for d in s.devices}
        cluster.nodes = [Node(name, {HOSTNAME: name}) for name in sorted(names - {""})]
        gaps["node-stand-in"] = len(cluster.nodes)
        has_stand_ins = True
    for node in cluster.nodes:
        is_partial = bool(node.allocatable) and not node.capacity
        if is_partial or (has_stand_ins and "cpu" not in node.capacity):
            node.capacity = _MADE_UP | node.allocatable | node.capacity
            node.allocatable = _MADE_UP | node.capacity | node.allocatable
            gaps["node-stand-in"] += is_partial
        for key in [key for key, text in node.annotations.items() if text.endswith(_CUT)]:
            gaps["annotation-cut"] += 1
            if whole := _rebuilt(node.annotations.pop(key), node, REGISTRATIONS[key]):
                node.annotations[key] = whole
    _declare_node_costs(cluster)
    return gaps


def _declare_node_costs(cluster: Cluster) -> None:
    """A server takes a device that costs CPU or memory only if its node declares that feature."""
    hosts = {
        piece.node_name or device.node_name
        for piece in cluster.slices
        for device in piece.devices
        if device.node_allocatable_resources
    }
    for node in cluster.nodes:
        if node.name in hosts and NODE_COSTS.name not in node.declared_features:
            node.declared_features = [*node.declared_features, NODE_COSTS.name]


def _rebuilt(text: str, node: Node, resource: str) -> str | None:
    """Each card adds its split count to the node's capacity, which tells how many there are."""
    is_json = text.startswith("[")
    columns = text.partition(":")[0].split(",")
    fields = ",".join(_JSON_FIELD.findall(text.partition("}")[0] + "}"))
    first = json.loads(f"{{{fields}}}", strict=False) if is_json else {}
    split = amount(first.get("count") if is_json else columns[1:2] and columns[1])
    cards = amount(node.capacity.get(resource)) / split if split else 0
    if cards not in range(1, _MOST_CARDS + 1) or not (is_json or ":" in text):
        return None
    ids = [f"{node.name}-card-{index}" for index in range(int(cards))]
    if is_json:
        return json.dumps([first | {"id": each, "index": n} for n, each in enumerate(ids)])
    return "".join(",".join([each, *columns[1:]]) + ":" for each in ids)
