"""The rows of each relation in `sql/sources/`. Nothing is decided here."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.cluster.objects import (
    ZONE,
    Attribute,
    Capacity,
    Cluster,
    Device,
    DeviceUsage,
    Slice,
)
from ghostgpu.transform.hardware import solver, tables
from ghostgpu.transform.inference.database import Database, Provider
from ghostgpu.transform.memo import EntryMemo
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.aliases import UUID

_Rows = list[dict[str, Any]]
_Pair = tuple[str, str]
_Pairs = tuple[_Pair, ...]
_UUID = re.compile(UUID)


class _DeviceShape(NamedTuple):
    driver: str
    device: str
    attributes: _Pairs
    identities: _Pairs
    capacity: tuple[tuple[str, Capacity], ...]
    counters: tuple[str, ...]
    is_shared: bool
    is_tainted: bool


class _Shape(NamedTuple):
    architecture: str | None
    labels: _Pairs
    annotations: _Pairs
    capacity: _Pairs
    allocatable: _Pairs
    slice_pools: tuple[tuple[str, int, int], ...]
    devices: tuple[_DeviceShape, ...]


def providers(
    cluster: Cluster, *, gpus_per_node: int | None, all_nodes: bool
) -> dict[str, Provider]:
    """Nodes that inference cannot tell apart share a shape, which SQL then decides once."""
    shapes: dict[_Shape, int] = {}
    shape_of = [shapes.setdefault(shape, len(shapes)) for shape in _Shaper(cluster).shapes()]
    vendors = tables.table("vendors")
    settings = {
        "gpus_per_node": gpus_per_node,
        "all_nodes": all_nodes,
        "has_usage": cluster.metadata.usage,
    }
    return {
        "src_settings": lambda _: [settings],
        "src_shapes": lambda _: [_shape_row(shape, number) for shape, number in shapes.items()],
        "src_devices": lambda _: [
            _device_row(device, number)
            for shape, number in shapes.items()
            for device in shape.devices
        ],
        "src_nodes": lambda _: _nodes(cluster, shape_of),
        "src_node_details": lambda _: _node_details(cluster),
        "src_node_devices": lambda _: _node_devices(cluster),
        "src_requests": lambda _: _requests(cluster),
        "src_allocations": lambda _: _allocations(cluster),
        "ref_cards": lambda _: [
            {"position": position, **msgspec.structs.asdict(card)}
            for position, card in enumerate(tables.cards().values())
        ],
        "ref_instance_types": lambda _: list(tables.instance_types().values()),
        "ref_resources": lambda _: vendors["resources"],
        "ref_drivers": lambda _: vendors["drivers"],
        "ref_amd_modes": lambda _: vendors["amd_modes"],
        "solved_minimums": _solve_minimums,
        "solved_layouts": _solve_layouts,
    }


class _Shaper:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._drivers = {row["driver"] for row in tables.table("vendors")["drivers"]}
        self._hardware = EntryMemo(_hardware_label)
        self._attributes = EntryMemo(_read_attribute)

    def shapes(self) -> Iterable[_Shape]:
        devices = self._cluster.local_devices()
        pools: dict[str, set[tuple[str, int, int]]] = {}
        for (driver, _), slices in self._cluster.pools().items():
            for piece in slices:
                expected = piece.pool.resource_slice_count or len(slices)
                pools.setdefault(piece.node_name, set()).add((driver, len(slices), expected))
        for node in self._cluster.nodes:
            yield _Shape(
                node.labels.get("kubernetes.io/arch") or node.info.get("architecture"),
                tuple(filter(None, self._hardware(node.labels))),
                tuple((key, _UUID.sub("", text)) for key, text in node.annotations.items()),
                tuple(pair for pair in node.capacity.items() if "/" in pair[0]),
                tuple(pair for pair in node.allocatable.items() if "/" in pair[0]),
                tuple(sorted(pools.get(node.name, ()))),
                self._devices(devices.get(node.name, [])),
            )

    def _devices(self, local: list[tuple[Slice, Device]]) -> tuple[_DeviceShape, ...]:
        # Identities are numbered within the node: only which of them are equal matters.
        numbers: dict[str, str] = {}
        shapes = []
        for piece, device in sorted(local, key=lambda found: found[1].name):
            if piece.driver in self._drivers:
                plain, identities = zip(
                    (None, None), *self._attributes(device.attributes), strict=True
                )
                numbered = [
                    (name, numbers.setdefault(text, f"#{len(numbers)}"))
                    for name, text in filter(None, identities)
                ]
                shape = _DeviceShape(
                    piece.driver,
                    device.name,
                    tuple(filter(None, plain)),
                    tuple(numbered),
                    tuple(device.capacity.items()),
                    tuple(chain(*[used.counters for used in device.consumes_counters])),
                    device.allow_multiple_allocations,
                    any(taint.effect != "None" for taint in device.taints),
                )
                shapes.append(shape)
        return tuple(shapes)


def _hardware_label(key: str) -> Callable[[str], _Pair | None]:
    is_read = key in keep_list.rules("labels.hardware")
    return lambda value: (key, value) if is_read else None


def _read_attribute(qualified: str) -> Callable[[Attribute], tuple[_Pair | None, _Pair | None]]:
    """An attribute as (a plain fact, an identity); one that inference ignores is neither."""
    name = qualified.rpartition("/")[2]
    form = keep_list.attributes().form_of(name)
    if form == "identity" or name == "deviceID":
        return lambda value: (None, (name, value.text))
    return lambda value: ((name, value.text) if form else None, None)


@cache
def _whole(quantity: str) -> int:
    return int(amount(quantity))


def _shape_row(shape: _Shape, number: int) -> dict[str, Any]:
    return {
        "shape": number,
        "architecture": shape.architecture,
        "labels": dict(shape.labels),
        "annotations": dict(shape.annotations),
        "capacity": {name: _whole(text) for name, text in shape.capacity},
        "allocatable": {name: _whole(text) for name, text in shape.allocatable},
        "slice_pools": [
            {"driver": driver, "seen": seen, "expected": min(expected, 1 << 62)}
            for driver, seen, expected in shape.slice_pools
        ],
    }


def _device_row(device: _DeviceShape, shape: int) -> dict[str, Any]:
    capacity = {name.rpartition("/")[2]: _whole(entry.value) for name, entry in device.capacity}
    return device._asdict() | {
        "shape": shape,
        "attributes": dict(device.attributes + device.identities),
        "capacity": capacity,
    }


def _nodes(cluster: Cluster, shape_of: list[int]) -> _Rows:
    domains = cluster.nvlink_domains()
    return [
        {
            "node": number,
            "shape": shape_of[number],
            "is_ready": node.ready,
            "is_cordoned": node.unschedulable,
            "zone": node.labels.get(ZONE) or None,
            "clique": domains.get(node.name),
            "kubelet_version": node.info.get("kubeletVersion"),
            "taint_keys": [taint.key for taint in node.taints],
        }
        for number, node in enumerate(cluster.nodes)
    ]


def _node_details(cluster: Cluster) -> _Rows:
    return [
        {
            "node": number,
            "cpu": float(amount(node.allocatable.get("cpu"))),
            "memory_bytes": _whole(node.allocatable.get("memory", "0")),
            "labels": node.labels,
            "taints": [taint.text for taint in node.taints],
        }
        for number, node in enumerate(cluster.nodes)
    ]


def _numbers(cluster: Cluster) -> dict[str, int]:
    return {node.name: number for number, node in enumerate(cluster.nodes)}


def _node_devices(cluster: Cluster) -> _Rows:
    return [
        where
        | {
            "attributes": {name: value.text for name, value in device.attributes.items()},
            "capacity": {name: entry.value for name, entry in device.capacity.items()},
            "is_allocated": held is not None,
        }
        for where, device, held in _placed_devices(cluster)
    ]


def _placed_devices(
    cluster: Cluster,
) -> Iterable[tuple[dict[str, Any], Device, DeviceUsage | None]]:
    numbers, allocated = _numbers(cluster), cluster.allocated()
    for piece in cluster.slices:
        for device in piece.devices:
            node = numbers.get(piece.node_name or device.node_name)
            where = {"node": node, "driver": piece.driver, "device": device.name}
            yield where, device, allocated.get((piece.driver, piece.pool.name, device.name))


def _requests(cluster: Cluster) -> _Rows:
    numbers = _numbers(cluster)
    return [
        {"node": numbers[used.node], "resource": name, "requested": _whole(text)}
        for used in cluster.node_usage
        for name, text in used.requests.items()
        if "/" in name
    ]


def _allocations(cluster: Cluster) -> _Rows:
    return [
        where | {"shares": _whole(held.consumed["shares"]) if "shares" in held.consumed else None}
        for where, _, held in _placed_devices(cluster)
        if held
    ]


def _geometry(row: dict[str, Any]) -> solver.Geometry:
    return solver.geometry_for(row["card_id"], row["instances"], row["memory_mib"])


def _solve_minimums(database: Database) -> _Rows:
    return [
        {
            "shape": row["shape"],
            "fewest_cards": solver.fewest_cards(_geometry(row), row["instances"]),
        }
        for row in database.rows("mig_demands")
    ]


def _solve_layouts(database: Database) -> _Rows:
    def solved(row: dict[str, Any]) -> dict[str, Any]:
        solution = solver.solve(
            _geometry(row), row["instances"], row["mig_cards"], allow_empty=row["allow_empty"]
        )
        return {"shape": row["shape"], "outcome": solution.outcome, "cards": solution.cards}

    return list(map(solved, database.rows("mig_problems")))
