"""Claims, and a pod for each node, that take the used parts of shared devices on a kwok twin."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ghostgpu.render.workloads import container
from ghostgpu.snapshot.model.cutting import pin_to
from ghostgpu.snapshot.model.objects import Manifest, filled, manifest
from ghostgpu.snapshot.model.pods import Affinity
from ghostgpu.snapshot.model.registry import DRA_API_VERSION
from ghostgpu.transform.cluster.manifests import class_manifest
from ghostgpu.transform.cluster.marks import ADDED, HELD, OCCUPANCY, OCCUPANT
from ghostgpu.transform.cluster.objects import Attribute, Cluster, Device, DeviceClass, Slice
from ghostgpu.transform.twin.allocations import Allocation, holdings

_DOMAIN, _, _NAME = HELD.partition("/")
_MARKS = f"device.attributes['{_DOMAIN}']"
_ANY_TAINT = [{"operator": "Exists"}]


class Holders:
    """In `cluster`, each held device has a number, since a selector cannot see its name."""

    def __init__(self, cluster: Cluster) -> None:
        self.by_node: dict[str, list[Allocation]] = defaultdict(list)
        self._numbers: dict[tuple[str, str, str], int] = {}
        for holding in holdings(cluster):
            self._numbers[holding.key] = len(self.by_node[holding.node])
            self.by_node[holding.node].append(holding)
        slices = list(map(self._numbered, cluster.slices)) if self._numbers else cluster.slices
        self.cluster = replace(cluster, slices=slices)

    def _numbered(self, piece: Slice) -> Slice:
        def marked(device: Device) -> Device:
            number = self._numbers.get((piece.driver, piece.slice_pool.name, device.name))
            mark = {} if number is None else {HELD: Attribute(integer=number)}
            return replace(device, attributes=device.attributes | mark)

        return replace(piece, devices=list(map(marked, piece.devices)))

    def device_class(self) -> Iterator[Manifest]:
        if self.by_node:
            held = DeviceClass(OCCUPANT, [f"'{_NAME}' in {_MARKS}"])
            yield class_manifest(held, annotations={ADDED: OCCUPANCY})

    def on(self, node: str, placeholder_spec: dict[str, Any]) -> Iterator[Manifest]:
        """The pod is left to the scheduler, because nothing else allocates a claim."""
        claims = []
        for number, holding in enumerate(self.by_node.get(node, ())):
            name, spec = f"{node}-share-{number}", {"devices": _requests(holding, number)}
            claims.append({"name": f"share-{number}", "resourceClaimName": name})
            yield manifest(DRA_API_VERSION, "ResourceClaim", name, namespace=OCCUPANT, spec=spec)
        if claims:
            pod = placeholder_spec | {
                "affinity": Affinity(pin_to(node)),
                "resourceClaims": claims,
                "containers": [container({})],
            }
            yield manifest("v1", "Pod", f"{node}-shares", namespace=OCCUPANT, spec=pod)


def _requests(holding: Allocation, number: int) -> dict[str, Any]:
    def exactly() -> dict[str, Any]:
        return filled(
            deviceClassName=OCCUPANT,
            selectors=[{"cel": {"expression": f"{_MARKS}.{_NAME} == {number}"}}],
            capacity=filled(requests=holding.each),
            tolerations=_ANY_TAINT if holding.is_tainted else [],
        )

    parts = range(holding.requests)
    return {"requests": [{"name": f"part-{part}", "exactly": exactly()} for part in parts]}
