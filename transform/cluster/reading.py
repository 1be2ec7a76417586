"""From a snapshot's rows to a `Cluster`, and back."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from ghostgpu.snapshot.format import Gap, Metadata, Row, Rows, Snapshot
from ghostgpu.transform.cluster import resolving
from ghostgpu.transform.cluster.completing import complete_nodes
from ghostgpu.transform.cluster.cut_annotations import mend_annotations
from ghostgpu.transform.cluster.decoding import Decoding
from ghostgpu.transform.cluster.objects import Cluster, Slice
from ghostgpu.transform.cluster.resolving import TaintRule
from ghostgpu.transform.kinds import ENTRIES, entry_for


def read_cluster(snapshot: Snapshot) -> Cluster:
    """Decode every API version to one form.

    What no scheduler would read is left behind: stale slice generations, the slices, usage and
    pods of absent nodes, and whatever `render` added to a twin.
    """
    reader = _Reader()
    for row in snapshot.rows:
        reader.add(row)
    cluster = reader.cluster(snapshot.metadata)
    gaps = [Gap(code, count=count) for code, count in reader.gaps.items() if count]
    cluster.metadata = msgspec.structs.replace(
        snapshot.metadata, gaps=snapshot.metadata.gaps + gaps
    )
    return cluster


def as_snapshot(cluster: Cluster) -> Snapshot:
    def rows() -> Iterator[Row]:
        for entry in ENTRIES.values():
            for number, item in enumerate(getattr(cluster, entry.field), 1):
                yield entry.encode(item, number)

    return Snapshot(cluster.metadata, Rows(rows))


class _Reader:
    def __init__(self) -> None:
        self._decoding = Decoding()
        self.gaps = self._decoding.parse.gaps
        self._found: dict[str, dict[str, tuple[str, Any]]] = defaultdict(dict)
        self._taint_rules: list[TaintRule] = []

    def add(self, row: Row) -> None:
        if row.kind == "DeviceTaintRule":
            self._taint_rules += filter(None, [self._decoding.parse(row.object, TaintRule)])
            return
        entry = entry_for(row.kind)
        stored = self._decoding.parse(row.object, entry.stored)
        if stored is None or (item := entry.decode(stored, self._decoding)) is None:
            return
        name, version = row.name, ""
        if metadata := getattr(stored, "metadata", None):
            name, version = metadata.name, metadata.resource_version.zfill(20)
        found = self._found[entry.field]
        rival = found.setdefault(name, (version, item))
        if rival[1] is not item:
            self.gaps["object-repeated"] += rival[1] != item
            found[name] = max(rival, (version, item), key=_recency)

    def cluster(self, metadata: Metadata) -> Cluster:
        lists: dict[str, Any] = {
            field: [found[name][1] for name in sorted(found)]
            for field, found in self._found.items()
        }
        decoding = self._decoding
        cluster = Cluster(is_twin=decoding.is_twin, load=decoding.load, **lists)
        has_stand_ins = not metadata.redacted and any(
            g.code == "node-stand-in" for g in metadata.gaps
        )
        self.gaps["node-stand-in"] += complete_nodes(cluster, has_stand_ins=has_stand_ins)
        self.gaps["annotation-cut"] += sum(map(mend_annotations, cluster.nodes))
        resolving.declare_node_costs(cluster)
        self.gaps.update(_drop_unreachable(cluster))
        self.gaps["field-dropped"] += resolving.apply_taint_rules(cluster, self._taint_rules)
        resolving.leave_one_class_per_resource(cluster, decoding.class_created)
        for slices in cluster.slice_pools().values():
            resolving.name_counter_sets_apart(slices)
        return cluster


def _recency(found: tuple[str, Any]) -> tuple[str, bytes]:
    return found[0], msgspec.json.encode(found[1], order="deterministic")


def _drop_unreachable(cluster: Cluster) -> dict[str, int]:
    """Returns how much was dropped because its node is missing, by finding."""
    nodes = {node.name for node in cluster.nodes}
    current = list(_newest_generations(cluster))
    cluster.slices = [piece for piece in current if not piece.node_name or piece.node_name in nodes]
    orphaned_usage = sum(used.node not in nodes for used in cluster.node_usage)
    cluster.node_usage = [used for used in cluster.node_usage if used.node in nodes]
    cluster.pods = [pod for pod in cluster.pods if not pod.node or pod.node in nodes]
    if cluster.device_usage:
        known = {(s.driver, s.slice_pool.name, d.name) for s in cluster.slices for d in s.devices}
        cluster.device_usage = [held for key, held in cluster.allocated().items() if key in known]
    return {"slice-orphaned": len(current) - len(cluster.slices), "usage-orphaned": orphaned_usage}


def _newest_generations(cluster: Cluster) -> Iterator[Slice]:
    for _, slices in sorted(cluster.slice_pools().items()):
        newest = max(piece.slice_pool.generation for piece in slices)
        yield from (piece for piece in slices if piece.slice_pool.generation == newest)
