"""Sums what pods and claims hold, and keeps nothing else of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction

from ghostgpu.snapshot.model.dra import ResourceClaim
from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.snapshot.model.objects import Stored
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.model.requests import Amounts, added, amounts, texts
from ghostgpu.snapshot.quantity import amount


class Usage:
    """Requests per node, and the allocated devices."""

    def __init__(self) -> None:
        self._nodes: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._devices: dict[tuple[str, str, str], Amounts] = defaultdict(dict)

    @property
    def nodes(self) -> set[str]:
        return set(self._nodes)

    @property
    def devices(self) -> int:
        return len(self._devices)

    def add_pod(self, pod: Pod) -> None:
        if pod.node:
            self._nodes[pod.node].update([*pod.spec.requests.items(), ("pods", "1")])

    def add_sums(self, node: str, requests: dict[str, str]) -> None:
        if requests:
            self._nodes[node].update(requests.items())

    def pods_on(self, node: str) -> int:
        return self._nodes.get(node, Counter())["pods", "1"]

    def add_claim(self, claim: ResourceClaim) -> None:
        for held in claim.allocated:
            if not held.admin_access:
                key = held.driver, held.slice_pool, held.device
                self._devices[key] = added(self._devices[key], amounts(held.consumed))

    def forget_all_but(self, nodes: set[str]) -> int:
        """Returns how many other nodes there were."""
        strangers = self.nodes - nodes
        for node in strangers:
            del self._nodes[node]
        return len(strangers)

    def discard(self, stored: type) -> None:
        if stored is Pod:
            self._nodes.clear()
        elif stored is ResourceClaim:
            self._devices.clear()

    def sums(self) -> Iterator[Stored]:
        for node, requests in sorted(self._nodes.items()):
            yield NodeUsage(node, texts(summed(requests)))
        for device, consumed in sorted(self._devices.items()):
            yield DeviceUsage(*device, texts(consumed))


def summed(requests: Counter[tuple[str, str]]) -> Amounts:
    """From how often each resource is requested in each quantity."""
    totals: Amounts = defaultdict(Fraction)
    for (name, quantity), count in requests.items():
        totals[name] += amount(quantity) * count
    return dict(totals)
