"""How many pod requests are judged at a time, so that memory does not grow with a backlog."""

from collections.abc import Callable
from typing import NamedTuple

from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.fleet import Fleet

# A pair of a pod request and a node class takes about a kilobyte while it is judged. A request and
# a node that is only named or counted take a fifth of that.
_PAIRS_AT_ONCE = 250_000
_NODES_PER_PAIR = 5
_MOST_STRETCH = 4


class Offered(NamedTuple):
    """How many rows SQL will have for each node class, and for each node."""

    by_class: int
    by_node: int


def requests_at_once(cluster: Cluster) -> int:
    """If no two nodes are alike."""
    return max(_PAIRS_AT_ONCE // max(len(cluster.nodes), 1), 1)


def offer_batch(fleet: Fleet, offer: Callable[[int], Offered]) -> None:
    """`offer` gives the database up to so many requests. Its last call is the batch to judge."""
    nodes, most = len(fleet.cluster.nodes), requests_at_once(fleet.cluster)
    size, by_node = offer(most * _MOST_STRETCH)
    fleet.database.expect(size * nodes)
    if size > most >= by_node:
        pairs = len(fleet.database.rows("node_classes")) + nodes // _NODES_PER_PAIR
        most = max(_PAIRS_AT_ONCE // max(pairs, 1), most)
    if size > most:
        offer(most)
