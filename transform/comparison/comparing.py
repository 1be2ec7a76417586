"""What differs, for a scheduler, between two snapshots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, gap_findings, note
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.kinds import is_workload
from ghostgpu.transform.cluster.marks import OCCUPANCY
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.collector import paused_gc
from ghostgpu.transform.comparison.changes import (
    ABSENT,
    Change,
    Difference,
    GroupChange,
    MemberChange,
    TraitChange,
    ValueChange,
)
from ghostgpu.transform.comparison.facts import Fact, Subject, Topic, cluster_facts
from ghostgpu.transform.comparison.groups import Groups
from ghostgpu.transform.comparison.pairing import paired
from ghostgpu.transform.fleet import Fleet, Redacted, infer
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.aliases import is_aliased
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.redaction import redact_clusters
from ghostgpu.transform.twin.occupancy import withhold_devices, withhold_used

_Nodes = list[list[Fact]]


class Comparison(msgspec.Struct):
    same: bool
    compared_by: str
    differences: list[Difference]
    findings: list[Finding]


def diff(
    before: Snapshot, after: Snapshot, *, keep: Sequence[str] = (), all_nodes: bool = False
) -> Comparison:
    """Compare pool by pool. Private values are printed as aliases unless kept."""
    with paused_gc():
        sides = _Sides(before, after, Globs(keep))
        fleets = [infer(Redacted(cluster), all_nodes=all_nodes) for cluster in sides.clusters]
        comparer = _Comparer(fleets, sides.has_classes, Groups() if sides.by_groups else None)
        changes = [*comparer.run(), *((None, change) for change in sides.dropped_classes())]
    differences = [change.told(pool) for pool, change in changes]
    compared_by = "groups" if sides.by_groups else "values"
    return Comparison(not differences, compared_by, differences, sides.findings())


class _Sides:
    """Both clusters, redacted so that they can be compared."""

    def __init__(self, before: Snapshot, after: Snapshot, keep: Globs) -> None:
        given = _equally_occupied([_fleet_of(before), _fleet_of(after)])
        for side, cluster in zip("AB", given, strict=True):
            if not cluster.nodes:
                raise GhostgpuError(f"{side} holds no Nodes.", "Compare two whole snapshots.")
        self.by_groups = any(map(_holds_aliases, given))
        self._dropped: list[set[str]] = []
        if self.by_groups:
            self.clusters = [self._redacted_alone(cluster, keep) for cluster in given]
        else:
            self.clusters, _ = redact_clusters(given, keep, exact=True)
        self.has_classes = all(cluster.lists_classes for cluster in self.clusters)

    def _redacted_alone(self, given: Cluster, keep: Globs) -> Cluster:
        classes = list(given.classes)
        [cluster], aliases = redact_clusters([given], keep)
        left = {each.name for each in cluster.classes}
        renamed = aliases.of_kind("class")
        dropped = [each for each in classes if renamed.get(each.name, each.name) not in left]
        self._dropped.append({text for each in dropped for text in each.expressions})
        return cluster

    def findings(self) -> list[Finding]:
        findings = [
            msgspec.structs.replace(finding, message=f"In {side}: {finding.message}")
            for side, cluster in zip("AB", self.clusters, strict=True)
            for finding in gap_findings(cluster.metadata.gaps)
        ]
        if not self.has_classes and any(cluster.classes for cluster in self.clusters):
            message = "One side did not list DeviceClasses, so they are not compared."
            findings.append(note("classes-not-compared", message))
        return findings

    def dropped_classes(self) -> Iterator[Change]:
        """Where redaction dropped some from both sides, they can still be told apart."""
        old, new = self._dropped or (set(), set())
        if old and new and old != new:
            sizes = (f"{len(each)} selector(s) of its own" for each in (old - new, new - old))
            yield TraitChange("DeviceClasses that are not generic", *sizes)


def _fleet_of(snapshot: Snapshot) -> Cluster:
    """Workloads are not compared, so they are not read."""
    rows = (row for row in snapshot.rows if not is_workload(row.kind))
    cluster = read_cluster(Snapshot(snapshot.metadata, rows))
    cluster.metadata.workloads = False
    return cluster


def _equally_occupied(clusters: list[Cluster]) -> list[Cluster]:
    """Against a twin that was filled, withhold the same from its source."""
    if not (load := clusters[0].load or clusters[1].load):
        return clusters
    withhold = withhold_used if load == OCCUPANCY else withhold_devices
    return [cluster if cluster.load else withhold(cluster) for cluster in clusters]


def _holds_aliases(cluster: Cluster) -> bool:
    """A fleet that `synth` made from a twin's ConfigMaps shows it only in its label keys."""
    keys = {key for node in cluster.nodes for key in node.labels}
    return cluster.metadata.redacted or cluster.is_twin or any(map(is_aliased, keys))


class _Comparer:
    def __init__(self, fleets: list[Fleet], with_classes: bool, groups: Groups | None) -> None:
        self._fleets = fleets
        self._groups = groups
        self._facts = [cluster_facts(fleet.cluster, with_classes=with_classes) for fleet in fleets]

    def run(self) -> list[tuple[str | None, Change]]:
        found: list[tuple[str | None, Change]] = []
        for left, right in paired(*(fleet.pools for fleet in self._fleets)):
            if pool := left or right:
                found += [(pool.name, change) for change in self._pools(left, right)]
        found += [(None, change) for change in self._nodes(*([f[None]] for f in self._facts))]
        if self._groups and not found:
            subjects = self._groups.rearranged(self._everything(0), self._everything(1))
            found += [(None, MemberChange(subject)) for subject in subjects]
        return found

    def _everything(self, side: int) -> _Nodes:
        # A node's own name is a fact here, because a slice's selector may refer to it.
        facts = self._facts[side]
        names = [node.name for nodes in self._fleets[side].members.values() for node in nodes]
        return [
            facts[None],
            *([*facts[name], Fact(Topic.NODE.about(), "", name)] for name in names),
        ]

    def _pools(self, left: Pool | None, right: Pool | None) -> list[Change]:
        if not (left and right):
            sizes = (f"{pool.nodes} node(s)" if pool else ABSENT for pool in (left, right))
            return [TraitChange("pool", *sizes)]
        before, after = (
            [facts[node.name] for node in fleet.members[pool.name]]
            for pool, fleet, facts in zip((left, right), self._fleets, self._facts, strict=True)
        )
        old, new = _traits(left), _traits(right)
        traits = [TraitChange(each, old[each], new[each]) for each in old if old[each] != new[each]]
        return [*traits, *self._nodes(before, after)]

    def _nodes(self, before: _Nodes, after: _Nodes) -> list[Change]:
        left, right = (Counter(map(self._signature, nodes)) for nodes in (before, after))
        gone, come = list((left - right).elements()), list((right - left).elements())
        values = list(_changed_values(gone, come)) if gone and come else []
        found: list[Change] = [*values]
        if gone and len(gone) == len(come) and not found:
            found.append(TraitChange("nodes", "these values", "the same, combined otherwise"))
        if self._groups and len(before) == len(after):
            old, new = self._groups.sizes(before), self._groups.sizes(after)
            untold = (old.keys() & new.keys()) - {change.subject for change in values}
            found += [
                GroupChange(subject, old[subject], new[subject])
                for subject in sorted(untold, key=str)
                if old[subject] != new[subject]
            ]
        return found

    def _signature(self, facts: list[Fact]) -> tuple[Fact, ...]:
        return tuple(sorted(map(self._groups.blanked, facts) if self._groups else facts))


def _traits(pool: Pool) -> dict[str, Any]:
    instances = pool.mig and " ".join(f"{n}x{profile}" for profile, n in pool.mig.instances.items())
    return {
        "product": pool.product,
        "cards per node": pool.gpus_per_node,
        "MIG strategy": pool.mig and pool.mig.strategy,
        "MIG instances": instances or None,
        "sharing": pool.sharing,
        "replicas": pool.replicas,
        "nodes": pool.nodes,
    }


def _changed_values(
    gone: list[tuple[Fact, ...]], come: list[tuple[Fact, ...]]
) -> Iterator[ValueChange]:
    before, after = (Counter(fact for facts in nodes for fact in facts) for nodes in (gone, come))
    lost, gained = _by_subject(before - after), _by_subject(after - before)
    subjects_before, subjects_after = ({fact.subject for fact in side} for side in (before, after))
    for subject in sorted(lost.keys() | gained.keys(), key=str):
        # The facts of nodes that were added or removed are told by the node count.
        is_only_fewer = (
            len(gone) > len(come) and subject not in gained and subject in subjects_after
        )
        is_only_more = len(gone) < len(come) and subject not in lost and subject in subjects_before
        if not (is_only_fewer or is_only_more):
            values = lost.get(subject, Counter()), gained.get(subject, Counter())
            yield ValueChange(subject, *values, is_wiped=subject not in subjects_after)


def _by_subject(facts: Counter[Fact]) -> dict[Subject, Counter[str]]:
    values: dict[Subject, Counter[str]] = defaultdict(Counter)
    for fact, count in facts.items():
        values[fact.subject][fact.value] += count
    return dict(values)
