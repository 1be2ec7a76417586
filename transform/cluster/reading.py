"""From a snapshot's rows to a `Cluster`, and back."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

import msgspec

from ghostgpu.snapshot.format import OWN_API_VERSION, Gap, Row, Snapshot
from ghostgpu.transform.cluster import objects
from ghostgpu.transform.cluster.objects import (
    ADDED,
    DRA_API_VERSION,
    KWOK,
    POOL_LABEL,
    Cluster,
    Device,
    DeviceClass,
    DeviceUsage,
    Fields,
    Node,
    NodeUsage,
    Slice,
    Taint,
)
from ghostgpu.transform.cluster.repair import Repair
from ghostgpu.transform.memo import EntryMemo
from ghostgpu.transform.privacy.registrations import ANNOTATIONS

_Item = TypeVar("_Item")


class _Metadata(Fields):
    name: str
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _NodeSpec(Fields):
    taints: list[Taint] = []
    unschedulable: bool = False


class _Condition(Fields):
    type: str = ""
    status: str = ""


class _NodeInfo(Fields):
    architecture: str = ""
    container_runtime_version: str = ""
    kernel_version: str = ""
    kubelet_version: str = ""
    operating_system: str = ""


class _NodeStatus(Fields):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    conditions: list[_Condition] = []
    node_info: _NodeInfo = msgspec.field(default_factory=_NodeInfo)


class _NodeObject(Fields):
    metadata: _Metadata
    spec: _NodeSpec = msgspec.field(default_factory=_NodeSpec)
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


class _SliceObject(Fields):
    metadata: _Metadata
    spec: Slice


class _Cel(Fields):
    expression: str


class _Selector(Fields):
    cel: _Cel


class _ClassSpec(Fields):
    selectors: list[_Selector] = []
    extended_resource_name: str = ""


class _ClassObject(Fields):
    metadata: _Metadata
    spec: _ClassSpec = msgspec.field(default_factory=_ClassSpec)


_SHAPES: dict[str, type[Fields]] = {
    "Node": _NodeObject,
    "ResourceSlice": _SliceObject,
    "DeviceClass": _ClassObject,
    "NodeUsage": NodeUsage,
    "DeviceUsage": DeviceUsage,
}
_DECODERS = {kind: msgspec.json.Decoder(shape) for kind, shape in _SHAPES.items()}
_type_info = cache(msgspec.inspect.type_info)


def read_cluster(snapshot: Snapshot) -> Cluster:
    """Decode every API version to one form.

    What no scheduler would read is left behind: stale slice generations, slices and usage of
    absent nodes, and whatever `render` added to a twin.
    """
    return _Reader().read(snapshot)


class _Reader:
    def __init__(self) -> None:
        self._cluster = Cluster()
        self._gaps: Counter[str] = Counter()
        self._entries = EntryMemo[Any, Any](lambda key: lambda value: (key, value))
        self._found: dict[str, dict[str, tuple[str, Any]]] = {kind: {} for kind in _SHAPES}

    def read(self, snapshot: Snapshot) -> Cluster:
        for row in snapshot.rows:
            if (decoded := self._decode(row)) is not None:
                self._add(row, decoded)
        cluster = self._cluster
        cluster.nodes = self._by_name("Node")
        cluster.classes = self._by_name("DeviceClass")
        nodes = self._found["Node"]
        current = _newest_generations(self._by_name("ResourceSlice"))
        cluster.slices = [s for s in current if not s.node_name or s.node_name in nodes]
        self._gaps["slice-orphaned"] = len(current) - len(cluster.slices)
        cluster.node_usage = [used for used in self._by_name("NodeUsage") if used.node in nodes]
        if allocated := self._by_name("DeviceUsage"):
            known = {(s.driver, s.pool.name, d.name) for s in cluster.slices for d in s.devices}
            cluster.device_usage = [u for u in allocated if (u.driver, u.pool, u.device) in known]
        gaps = [Gap(code, count=count) for code, count in self._gaps.items() if count]
        cluster.metadata = msgspec.structs.replace(
            snapshot.metadata, gaps=snapshot.metadata.gaps + gaps
        )
        return cluster

    def _by_name(self, kind: str) -> list[Any]:
        return [item for _, (_, item) in sorted(self._found[kind].items())]

    def _decode(self, row: Row) -> Any:
        try:
            try:
                return _DECODERS[row.kind].decode(row.object)
            except msgspec.ValidationError:
                shape, repair = _SHAPES[row.kind], Repair()
                fitted = repair.fit(msgspec.json.decode(row.object), _type_info(shape))
                decoded = msgspec.convert(fitted, shape)
                self._gaps["field-dropped"] += repair.dropped
                return decoded
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._gaps["object-unreadable"] += 1
            return None

    def _add(self, row: Row, decoded: Any) -> None:
        item: Any = decoded
        name, version = row.name, ""
        if metadata := getattr(decoded, "metadata", None):
            name, version = metadata.name, metadata.resource_version.zfill(20)
        if isinstance(decoded, _NodeObject):
            item = self._node(decoded)
        elif isinstance(decoded, _SliceObject):
            item = decoded.spec
            item.devices = [self._device(device) for device in item.devices]
        elif isinstance(decoded, _ClassObject):
            if ADDED in decoded.metadata.annotations:
                return
            expressions = [selector.cel.expression for selector in decoded.spec.selectors]
            item = DeviceClass(name, expressions, decoded.spec.extended_resource_name)

        rival = self._found[row.kind].setdefault(name, (version, item))
        if rival[1] is not item:
            self._gaps["object-repeated"] += rival[1] != item
            self._found[row.kind][name] = max(rival, (version, item), key=_recency)

    def _shared(self, mapping: dict[str, _Item]) -> dict[str, _Item]:
        """The same mapping made of objects already seen, which a large fleet needs to fit."""
        return dict(self._entries(mapping))

    def _device(self, device: Device) -> Device:
        if device.basic:
            device = msgspec.structs.replace(device.basic, name=device.name, basic=None)
        device.attributes = self._shared(device.attributes)
        device.capacity = self._shared(device.capacity)
        for consumption in device.consumes_counters:
            consumption.counters = self._shared(consumption.counters)
        return device

    def _node(self, served: _NodeObject) -> Node:
        metadata, status = served.metadata, served.status
        node = Node(
            name=metadata.name,
            labels=self._shared(metadata.labels),
            annotations={k: v for k, v in metadata.annotations.items() if k in ANNOTATIONS},
            taints=served.spec.taints,
            unschedulable=served.spec.unschedulable,
            ready=all(c.status.lower() == "true" for c in status.conditions if c.type == "Ready"),
            capacity=self._shared(status.capacity),
            allocatable=self._shared(status.allocatable or status.capacity),
            info=self._shared(msgspec.to_builtins(status.node_info)),
        )
        if node.labels.pop(POOL_LABEL, None) is not None:
            self._take_back(node, metadata.annotations.get(ADDED, "").split(","))
        return node

    def _take_back(self, node: Node, added: list[str]) -> None:
        self._cluster.is_twin = True
        self._cluster.is_occupied |= "occupancy" in added
        if "taint" in added:
            node.taints = [taint for taint in node.taints if taint.key != KWOK]
        if "cordon" in added and node.unschedulable:
            node.ready = node.unschedulable = False
        if "pods" in added:
            node.capacity.pop("pods", None)
            node.allocatable.pop("pods", None)


def _recency(found: tuple[str, Any]) -> tuple[str, bytes]:
    return found[0], msgspec.json.encode(found[1], order="deterministic")


def _newest_generations(slices: list[Slice]) -> list[Slice]:
    current = []
    for _, pool in sorted(Cluster(slices=slices).pools().items()):
        newest = max(piece.pool.generation for piece in pool)
        current += [piece for piece in pool if piece.pool.generation == newest]
    return current


def as_snapshot(cluster: Cluster) -> Snapshot:
    return Snapshot(cluster.metadata, _rows(cluster))


def _rows(cluster: Cluster) -> Iterator[Row]:
    def row(served: objects.Manifest) -> Row:
        name = served["metadata"]["name"]
        return Row(served["kind"], served["apiVersion"], name, msgspec.json.encode(served))

    for node in cluster.nodes:
        ready = {"type": "Ready", "status": str(node.ready)}
        yield row(objects.node_manifest(node, conditions=[ready]))
    for index, piece in enumerate(cluster.slices, 1):
        yield row(
            objects.manifest(DRA_API_VERSION, "ResourceSlice", f"slice-{index:07}", spec=piece)
        )
    for device_class in cluster.classes:
        yield row(objects.class_manifest(device_class))
    for used in cluster.node_usage:
        yield Row("NodeUsage", OWN_API_VERSION, used.node, msgspec.json.encode(used))
    for held in cluster.device_usage:
        name = f"{held.driver}/{held.pool}/{held.device}"
        yield Row("DeviceUsage", OWN_API_VERSION, name, msgspec.json.encode(held))
