"""The fleet as it will stand in the simulator: scaled, and with its nodes renamed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, cycle, islice

import msgspec
from msgspec.structs import replace

from ghostgpu.snapshot.findings import Finding, warning
from ghostgpu.snapshot.model.dra import AllocatedDevice
from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    LABEL_LENGTH,
    ZONE,
    Attribute,
    Cluster,
    Device,
    Node,
    Slice,
    sole_node,
)
from ghostgpu.transform.inference.fleet import Fleet, twin_name
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.aliases import UUID, is_aliased
from ghostgpu.transform.privacy.findings import aliased_names
from ghostgpu.transform.twin.scaling import choose_copies
from ghostgpu.transform.workloads.pins import node_renamer

_PASSING = ("node.kubernetes.io/", "ToBeDeleted", "karpenter.sh/disrupt")
_UUID = re.compile(UUID)
_ORDINAL = re.compile(rb"-0000-0000-0000-(\d{12})")


@dataclass
class Twin:
    pools: list[tuple[Pool, list[Node]]]
    cluster: Cluster
    findings: list[Finding]
    has_real_names: bool = False


def build_twin(fleet: Fleet, scale: Sequence[str] = (), *, workloads: bool = False) -> Twin:
    copies, findings = choose_copies(fleet, scale)
    builder = _Builder(fleet.cluster)

    def added(pool: Pool) -> Iterator[Node]:
        for index, (node, copy) in enumerate(copies[pool.name]):
            name = twin_name(pool.name, index) if scale else fleet.twin_names[node.name]
            yield builder.add_node(node, name, copy)

    pools = [(pool, list(added(pool))) for pool in fleet.pools]
    if builder.add_shared_slices() and scale:
        message = (
            "Slices that serve several nodes are copied once, not scaled. "
            "Add devices to them by hand if the test needs more."
        )
        findings.append(warning("shared-slices-not-scaled", message))
    if workloads:
        builder.add_workloads()
    return Twin(pools, builder.twin, findings + aliased_names(builder.twin), fleet.has_real_names)


def copies_of(
    fleet: Fleet, models: list[Node], number: int, taken: Collection[str]
) -> Iterator[tuple[Node, Node, list[Slice]]]:
    """New and well nodes, each with the one that it is a copy of and with its slices."""
    builder, pools = (
        _Builder(fleet.cluster),
        {n.name: p for p, each in fleet.members.items() for n in each},
    )
    well = [node for node in models if node.in_service]
    for model in islice(cycle(well or models), number):
        names = (twin_name(pools[model.name], n) for n in range(len(taken) + 1))
        name, before = next(each for each in names if each not in taken), len(builder.twin.slices)
        node = builder.add_node(model, name, len(taken))
        node.ready, node.unschedulable, node.twin_index = True, False, None
        node.taints = [each for each in node.taints if not each.key.startswith(_PASSING)]
        whole = {name: size for name, size in node.capacity.items() if "/" in name}
        node.allocatable = node.allocatable | whole
        yield model, node, builder.twin.slices[before:]


class _Builder:
    def __init__(self, source: Cluster) -> None:
        self.twin = Cluster(source.metadata, classes=source.classes)
        self.twin.objects = {NodeUsage: [], DeviceUsage: []}
        self._requests = {used.node: used for used in source[NodeUsage]}
        self._allocated = source.allocated()
        self._names: dict[str, list[str]] = {}
        self._source = source
        self._sources: list[Node] = []
        self._renamed: dict[tuple[str, str], str] = {}
        self._slice_pools: dict[str | None, list[list[Slice]]] = {}
        for slices in source.slice_pools().values():
            self._slice_pools.setdefault(sole_node(slices), []).append(slices)

    def add_node(self, source: Node, name: str, copy: int) -> Node:
        is_renamed = name != source.name
        host = name if is_renamed else source.labels.get(HOSTNAME, name)
        node = replace(source, name=name, labels=source.labels | {HOSTNAME: host})
        if copy:
            for key in filter(_is_place_label, source.labels):
                node.labels[key] = self._fresh(node.labels[key], copy)
            node.annotations = {
                key: _UUID.sub(lambda uuid: self._fresh(uuid[0], copy), text)
                for key, text in node.annotations.items()
            }
        self.twin.nodes.append(node)
        self._sources.append(source)
        self._names.setdefault(source.name, []).append(name)
        if used := self._requests.get(source.name):
            self.twin[NodeUsage].append(replace(used, node=name))
        for slices in self._slice_pools.get(source.name, ()):
            given = slices[0].slice_pool.name
            renamed = name if given == source.name else f"{name}-{given}"
            slice_pool = replace(slices[0].slice_pool, name=renamed)
            for piece in slices:
                devices = [self._copy(d, copy) for d in piece.devices] if copy else piece.devices
                copied = replace(piece, slice_pool=slice_pool, node_name=name, devices=devices)
                self._add_slice(piece, copied)
        return node

    def add_shared_slices(self) -> bool:
        names, renamed = self._names, node_renamer(self._names)
        for slices in self._slice_pools.get(None, ()):
            kept = [s for s in slices if not s.node_name or s.node_name in names]
            expected = slices[0].slice_pool.resource_slice_count - (len(slices) - len(kept))
            for piece in kept:
                devices = [d for d in piece.devices if not d.node_name or d.node_name in names]
                slice_pool = replace(piece.slice_pool, resource_slice_count=expected)
                left = replace(piece, slice_pool=slice_pool, devices=list(map(renamed, devices)))
                self._add_slice(piece, renamed(left))
        return None in self._slice_pools

    def _add_slice(self, source: Slice, renamed: Slice) -> None:
        self.twin.slices.append(renamed)
        self._renamed[source.driver, source.slice_pool.name] = renamed.slice_pool.name
        for device in renamed.devices if self._allocated else ():
            if held := self._allocated.get((source.driver, source.slice_pool.name, device.name)):
                self.twin[DeviceUsage].append(replace(held, slice_pool=renamed.slice_pool.name))

    def add_workloads(self) -> None:
        """Only where every node is in the twin, once."""
        source, twin, names = self._source, self.twin, self._names
        for old, new in zip(self._sources, twin.nodes, strict=True):
            # Redaction leaves a case's hostname labels as missing or repeated as they were.
            if (host := old.labels.get(HOSTNAME)) is None:
                del new.labels[HOSTNAME]
            else:
                new.labels[HOSTNAME] = names.get(host, [host])[0]
        renamed = node_renamer(names, slice_pool=self._slice_pool)
        twin.objects = {kind: list(map(renamed, each)) for kind, each in source.objects.items()}

    def _slice_pool(self, held: AllocatedDevice) -> str:
        return self._renamed.get((held.driver, held.slice_pool), held.slice_pool)

    def _copy(self, device: Device, copy: int) -> Device:
        fresh = {
            name: Attribute(string=self._fresh(value.string, copy))
            for name, value in device.attributes.items()
            if value.string and _is_identity(name, value.string)
        }
        return replace(device, attributes=device.attributes | fresh)

    @cached_property
    def _ordinals(self) -> dict[str, int]:
        """Counting on from any in use, since the source may be a scaled twin itself."""
        parts = (*self._source.nodes, *self._source.slices)
        used = (int(n) for part in parts for n in _ORDINAL.findall(msgspec.json.encode(part)))
        return defaultdict(count(max(used, default=0) + 1).__next__)

    def _fresh(self, value: str, copy: int) -> str:
        """Equal within one copy of the fleet, and unlike anything in another."""
        if not value:
            return value
        if found := _UUID.search(value):
            ordinal = self._ordinals[found[0]]
            return value.replace(found[0], f"{copy:08x}-0000-0000-0000-{ordinal:012}")
        if len(fresh := f"{value}-copy{copy}") <= LABEL_LENGTH:
            return fresh
        return f"value-{self._ordinals[value]:04}-copy{copy}"


@cache
def _is_place_label(key: str) -> bool:
    is_level = key != ZONE and key in keep_list.rules("labels.topology")
    return is_level or keep_list.labels().form_of(key) == "identity"


def _is_identity(name: str, value: str) -> bool:
    if keep_list.has_form(value, "local_domain"):
        return False
    form = keep_list.attributes().form_of(name.rpartition("/")[2])
    return (
        form == "identity" or bool(_UUID.search(value)) or (form == "pci_id" and is_aliased(value))
    )
