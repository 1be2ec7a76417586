"""Makes up the least that is missing from a partial input, so that it still gives a twin."""

from ghostgpu.transform.cluster.objects import HOSTNAME, Cluster, Node

_MADE_UP = {"cpu": "64", "memory": "512Gi"}


def complete_nodes(cluster: Cluster, *, has_stand_ins: bool) -> int:
    """Returns how many more stand-ins there are."""
    count = 0
    if not cluster.nodes:
        pieces = cluster.slices
        names = {s.node_name for s in pieces} | {d.node_name for s in pieces for d in s.devices}
        cluster.nodes = [Node(name, {HOSTNAME: name}) for name in sorted(names - {""})]
        count, has_stand_ins = len(cluster.nodes), True
    for node in cluster.nodes:
        is_partial = bool(node.allocatable) and not node.capacity
        if is_partial or (has_stand_ins and "cpu" not in node.capacity):
            node.capacity = _MADE_UP | node.allocatable | node.capacity
            node.allocatable = node.capacity | node.allocatable
            count += is_partial
    return count
