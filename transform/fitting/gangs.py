"""Whether all the pods of a workload fit at once, given where each fits alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.quantity import wholes
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.database import Database


class Place(NamedTuple):
    copies: int
    free: dict[str, int]


class Part(NamedTuple):
    """So many like pods, each of which takes `wanted`. `places` are by node."""

    pods: int
    wanted: dict[str, int]
    places: dict[int, Place]
    is_plain: bool = True

    @classmethod
    def of(cls, pod: Pod, pods: int, places: dict[int, Place]) -> "Part":
        is_plain = not (pod.spec.host_ports or pod.shares)
        return cls(pods, {"pods": 1} | wholes(pod.spec.requests), places, is_plain)

    def room(self, nodes: set[int] | None = None) -> int:
        among = self.places if nodes is None else nodes & self.places.keys()
        return sum(self.places[node].copies for node in among)


def places_in(database: Database) -> dict[int, dict[int, Place]]:
    """By pod request and node, for the requests that were last provided."""
    places: dict[int, dict[int, Place]] = defaultdict(dict)
    for row in database.rows("fit_places"):
        places[row["pod_request"]][row["node"]] = Place(row["copies"], row["free"])
    return places


def domains_of(cluster: Cluster, labels: Sequence[str]) -> list[set[int]]:
    """The nodes that share a value of each label."""
    found: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for number, node in enumerate(cluster.nodes):
        if all(label in node.labels for label in labels):
            found[tuple(node.labels[label] for label in labels)].add(number)
    return list(found.values())


def fit_together(parts: list[Part], domains: Iterable[set[int]] | None = None) -> bool | None:
    """True if a placement was found, False if a count rules one out, and otherwise None."""
    if domains is not None:
        found = {fit_together([_within(part, nodes) for part in parts]) for nodes in domains}
        return True if True in found else None if None in found else False
    if any(part.room() < part.pods for part in parts):
        return False
    if len(parts) == 1:
        return True
    if _is_overfull(parts):
        return False
    # Ports and shares of a card are not in what is free, so unlike pods might clash over those.
    return (sum(not part.is_plain for part in parts) < 2 and _packs(parts)) or None


def _within(part: Part, nodes: set[int]) -> Part:
    return part._replace(places={n: part.places[n] for n in nodes & part.places.keys()})


def _is_overfull(parts: list[Part]) -> bool:
    """Of the pods that take at least so much of a resource, a node holds only so many."""
    for resource, size in {pair for part in parts for pair in part.wanted.items() if pair[1]}:
        large = [part for part in parts if part.wanted.get(resource, 0) >= size]
        free = {
            n: p.free.get(resource) for part in large for n, p in part.places.items() if p.copies
        }
        known = [amount for amount in free.values() if amount is not None]
        if len(known) == len(free) and (
            sum(amount // size for amount in known) < sum(part.pods for part in large)
            or sum(known) < sum(part.pods * part.wanted[resource] for part in large)
        ):
            return True
    return False


def _packs(parts: list[Part]) -> bool:
    """The pods with the least room go first."""
    taken: dict[int, Counter[str]] = defaultdict(Counter)
    for part in sorted(parts, key=Part.room):
        left = part.pods
        for node, (copies, free) in part.places.items():
            room = ((free[name] - taken[node][name]) // part.wanted[name] for name in free)
            here = max(min(left, copies, *room), 0)
            taken[node].update({name: here * size for name, size in part.wanted.items()})
            if not (left := left - here):
                break
        if left:
            return False
    return True
