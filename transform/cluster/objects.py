"""What a scheduler sees of a cluster. A field that is not declared here goes no further."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from ghostgpu.snapshot.format import Metadata

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CLIQUE = "nvidia.com/gpu.clique"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
POOL_LABEL = "ghostgpu.dev/pool"
ADDED = "ghostgpu.dev/added"
KWOK = "kwok.x-k8s.io/node"
LABEL_LENGTH = 63
DRA_API_VERSION = "resource.k8s.io/v1"

Manifest = dict[str, Any]


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Value(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """Hashable, so that a fleet's many equal values are decided and written once."""


class Taint(Value, frozen=True, order=True):
    key: str
    value: str = ""
    effect: str = ""

    @property
    def text(self) -> str:
        """As `kubectl taint` spells it."""
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Node(Fields):
    name: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    taints: list[Taint] = []
    unschedulable: bool = False
    ready: bool = True
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    info: dict[str, str] = {}

    @property
    def in_service(self) -> bool:
        return self.ready and not self.unschedulable


class Attribute(Value, frozen=True, cache_hash=True, forbid_unknown_fields=True):
    string: str | None = None
    integer: int | None = msgspec.field(default=None, name="int")
    boolean: bool | None = msgspec.field(default=None, name="bool")
    version: str | None = None
    strings: tuple[str, ...] | None = None
    ints: tuple[int, ...] | None = None
    bools: tuple[bool, ...] | None = None
    versions: tuple[str, ...] | None = None

    @property
    def listed(self) -> tuple[str | int | bool, ...] | None:
        return self.strings or self.ints or self.bools or self.versions

    @property
    def text(self) -> str:
        if self.string is not None:
            return self.string
        scalars = self.integer, self.boolean, self.version
        return ",".join(str(part) for part in self.listed or scalars if part is not None)


class Range(Value, frozen=True):
    min: str | None = None
    max: str | None = None
    step: str | None = None


class RequestPolicy(Value, frozen=True):
    default: str | None = None
    valid_values: tuple[str, ...] = ()
    valid_range: Range | None = None


class Capacity(Value, frozen=True, cache_hash=True):
    value: str
    request_policy: RequestPolicy | None = None


class CounterSet(Fields):
    name: str
    counters: dict[str, Capacity] = {}


class Consumption(Fields, forbid_unknown_fields=True):
    counter_set: str
    counters: dict[str, Capacity] = {}


class Requirement(Fields):
    key: str
    operator: str
    values: list[str] = []


class Term(Fields):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeSelector(Fields):
    node_selector_terms: list[Term] = []


class Device(Fields, forbid_unknown_fields=True):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    consumes_counters: list[Consumption] = []
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    taints: list[Taint] = []
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: list[str] = []
    binding_failure_conditions: list[str] = []
    # Up to v1beta1 the fields above sit here. Reading lifts them out.
    basic: "Device | None" = None


class PoolRef(Fields):
    name: str
    generation: int
    resource_slice_count: int


class Slice(Fields, forbid_unknown_fields=True):
    """The spec of a ResourceSlice. Its name only sets the order, which a list keeps."""

    driver: str
    pool: PoolRef
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    shared_counters: list[CounterSet] = []
    devices: list[Device] = []


class DeviceClass(Fields):
    name: str
    expressions: list[str] = []
    extended_resource_name: str = ""


class NodeUsage(Fields):
    node: str
    requests: dict[str, str] = {}


class DeviceUsage(Fields):
    driver: str
    pool: str
    device: str
    consumed: dict[str, str] = {}


@dataclass
class Cluster:
    """Nodes and classes by name, and slices in the order in which they are tried."""

    metadata: Metadata = field(default_factory=Metadata)
    nodes: list[Node] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    classes: list[DeviceClass] = field(default_factory=list)
    node_usage: list[NodeUsage] = field(default_factory=list)
    device_usage: list[DeviceUsage] = field(default_factory=list)
    is_twin: bool = False
    is_occupied: bool = False

    def pools(self) -> dict[tuple[str, str], list[Slice]]:
        """Slices by driver and pool name."""
        pools: dict[tuple[str, str], list[Slice]] = {}
        for piece in self.slices:
            pools.setdefault((piece.driver, piece.pool.name), []).append(piece)
        return pools

    def nvlink_domains(self) -> dict[str, str]:
        """By node, its clique, or else the one `nvlinkDomain` that all its devices name."""
        domains = {}
        for piece in self.slices:
            first = piece.devices[0].attributes if piece.devices else {}
            for key in [key for key in first if key.endswith("nvlinkDomain")]:
                [value, *others] = {device.attributes.get(key) for device in piece.devices}
                # The Go operator's domain-0 is a place within each node, the same on all of them.
                if value and value.string and not others and not value.string.startswith("domain-"):
                    domains[piece.node_name] = value.string
        return domains | {n.name: n.labels[CLIQUE] for n in self.nodes if n.labels.get(CLIQUE)}

    def allocated(self) -> dict[tuple[str, str, str], DeviceUsage]:
        """Usage by driver, pool and device."""
        return {(held.driver, held.pool, held.device): held for held in self.device_usage}

    def local_devices(self) -> dict[str, list[tuple[Slice, Device]]]:
        """By node, the devices that belong to that node alone."""
        local: dict[str, list[tuple[Slice, Device]]] = {}
        for piece in self.slices:
            for device in piece.devices:
                if node := piece.node_name or device.node_name:
                    local.setdefault(node, []).append((piece, device))
        return local


def missing_slices(pool: list[Slice]) -> int:
    """How far a pool is from the number of slices that it declares, if it declares one."""
    return abs((pool[0].pool.resource_slice_count or len(pool)) - len(pool))


def sole_node(slices: list[Slice]) -> str | None:
    """The one node that a whole pool belongs to, if there is one."""
    nodes = {piece.node_name for piece in slices}
    return (nodes.pop() or None) if len(nodes) == 1 else None


def manifest(api_version: str, kind: str, name: str, /, **body: Any) -> Manifest:
    """An object, less its empty parts. `labels`, `annotations` and `namespace` are metadata."""
    metadata = {key: body.pop(key, None) for key in ("namespace", "labels", "annotations")}
    head = {"apiVersion": api_version, "kind": kind, "metadata": filled(name=name, **metadata)}
    return head | filled(**body)


def filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def node_manifest(node: Node, **more_status: Any) -> Manifest:
    return manifest(
        "v1",
        "Node",
        node.name,
        labels=node.labels,
        annotations=node.annotations,
        spec=filled(unschedulable=node.unschedulable, taints=node.taints),
        status=filled(
            capacity=node.capacity, allocatable=node.allocatable, nodeInfo=node.info, **more_status
        ),
    )


def class_manifest(device_class: DeviceClass, **metadata: Any) -> Manifest:
    spec = filled(
        selectors=[{"cel": {"expression": text}} for text in device_class.expressions],
        extendedResourceName=device_class.extended_resource_name,
    )
    return manifest(DRA_API_VERSION, "DeviceClass", device_class.name, **metadata) | {"spec": spec}
