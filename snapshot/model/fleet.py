"""The fleet's kinds, which are stored as they are served, and the sums of what it holds."""

from typing import Annotated

from ghostgpu.snapshot.model.dra import OnDevice
from ghostgpu.snapshot.model.marks import NodeName, Quantities, derived
from ghostgpu.snapshot.model.objects import Condition, Key, Stored
from ghostgpu.snapshot.model.registry import (
    DRA_API_VERSION,
    DRA_VERSIONS,
    OWN_API_VERSION,
    Depth,
    Kind,
    register,
)

NODES = register(Kind("Node", "v1", "nodes", Depth.FLEET, is_required=True, is_essential=True))
SLICES, CLASSES, TAINT_RULES = (
    register(Kind(name, DRA_API_VERSION, plural, Depth.FLEET, DRA_VERSIONS, is_essential=True))
    for name, plural in (
        ("ResourceSlice", "resourceslices"),
        ("DeviceClass", "deviceclasses"),
        ("DeviceTaintRule", "devicetaintrules"),
    )
)


class NodeUsage(Stored):
    node: NodeName
    requests: Quantities = {}

    @property
    def key(self) -> Key:
        return "", self.node


class DeviceUsage(OnDevice, omit_defaults=False):
    consumed: Annotated[dict[str, str], derived("consumed")] = {}


for _sums in (NodeUsage, DeviceUsage):
    register(
        Kind(_sums.__name__, OWN_API_VERSION, depth=Depth.FLEET, stored=_sums, is_essential=True)
    )


class NodeCondition(Condition, Stored):
    """One that is unmet. A raw file has it in its Node."""

    node: NodeName = ""

    @property
    def key(self) -> Key:
        return self.node, self.type


register(Kind(NodeCondition.__name__, OWN_API_VERSION, stored=NodeCondition))
