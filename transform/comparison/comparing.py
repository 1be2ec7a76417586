"""What differs, for a scheduler, between two snapshots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, gap_findings, note
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.comparison.facts import Fact, cluster_facts
from ghostgpu.transform.comparison.groups import Groups
from ghostgpu.transform.fleet import Fleet, Pool, infer, paused_gc
from ghostgpu.transform.privacy.aliases import Aliases, is_aliased
from ghostgpu.transform.privacy.redaction import redact_clusters
from ghostgpu.transform.twin.occupancy import withhold_used

_ABSENT = "absent"
_VALUES_SHOWN = 3
_VALUE_WIDTH = 60
_GATES = {
    "shared counters": "DRAPartitionableDevices",
    "counters consumed": "DRAPartitionableDevices",
    "taints of": "DRADeviceTaints",
    "shared allocation": "DRAConsumableCapacity",
    "binding conditions": "DRADeviceBindingConditions",
    "extended resource": "DRAExtendedResource",
}

_Nodes = list[list[Fact]]


class Difference(msgspec.Struct):
    """`pool` is None for what belongs to the whole cluster."""

    pool: str | None
    subject: str
    before: str
    after: str
    hint: str | None = None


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
        clusters = _equally_occupied([read_cluster(before), read_cluster(after)])
        for side, cluster in zip("AB", clusters, strict=True):
            if not cluster.nodes:
                raise GhostgpuError(f"{side} holds no Nodes.", "Compare two whole snapshots.")
        by_groups = any(map(_holds_aliases, clusters))
        expressions = list(map(_expressions, clusters))
        if by_groups:
            clusters = [redact_clusters([cluster], keep)[0][0] for cluster in clusters]
        else:
            clusters, _ = redact_clusters(clusters, keep, exact=True)
        findings = [
            msgspec.structs.replace(finding, message=f"In {side}: {finding.message}")
            for side, cluster in zip("AB", clusters, strict=True)
            for finding in gap_findings(cluster.metadata.gaps)
        ]
        with_classes = all(map(_has_listed_classes, clusters))
        if not with_classes and any(cluster.classes for cluster in clusters):
            message = "One side did not list DeviceClasses, so they are not compared."
            findings.append(note("classes-not-compared", message))
        fleets = [infer(cluster, Aliases(), all_nodes=all_nodes) for cluster in clusters]
        differences = _Comparer(fleets, with_classes, Groups() if by_groups else None).run()
        # Redaction dropped these, but where both sides had some they can still be told apart.
        old, new = (had - _expressions(now) for had, now in zip(expressions, clusters, strict=True))
        if by_groups and old and new and old != new:
            sizes = (f"{len(each)} selector(s) of its own" for each in (old - new, new - old))
            differences.append(Difference(None, "DeviceClasses that are not generic", *sizes))
    return Comparison(not differences, "groups" if by_groups else "values", differences, findings)


def _expressions(cluster: Cluster) -> set[str]:
    return {text for device_class in cluster.classes for text in device_class.expressions}


def _equally_occupied(clusters: list[Cluster]) -> list[Cluster]:
    """Against a twin rendered with --occupied, withhold the same from its source."""
    if not any(cluster.is_occupied for cluster in clusters):
        return clusters
    return [cluster if cluster.is_occupied else withhold_used(cluster) for cluster in clusters]


def _holds_aliases(cluster: Cluster) -> bool:
    """A fleet that `synth` made from a twin's ConfigMaps shows it only in its label keys."""
    keys = {key for node in cluster.nodes for key in node.labels}
    return cluster.metadata.redacted or cluster.is_twin or any(map(is_aliased, keys))


def _has_listed_classes(cluster: Cluster) -> bool:
    metadata = cluster.metadata
    was_refused = any(gap.subject == "deviceclasses" for gap in metadata.gaps)
    return bool(cluster.classes) or (metadata.captured_at is not None and not was_refused)


class _Comparer:
    def __init__(self, fleets: list[Fleet], with_classes: bool, groups: Groups | None) -> None:
        self._fleets = fleets
        self._groups = groups
        self._facts = [cluster_facts(fleet.cluster, with_classes=with_classes) for fleet in fleets]

    def run(self) -> list[Difference]:
        found: list[Difference] = []
        for left, right in _paired(*(fleet.pools for fleet in self._fleets)):
            if left and right:
                found += self._pools(left, right)
            elif pool := left or right:
                size = f"{pool.nodes} node(s)"
                found.append(
                    Difference(pool.name, "pool", *((size, _ABSENT) if left else (_ABSENT, size)))
                )
        found += self._nodes(None, *([facts[None]] for facts in self._facts))
        if self._groups and not found:
            subjects = self._groups.rearranged(self._everything(0), self._everything(1))
            found += [
                Difference(None, subject, "some groups", "groups with other members")
                for subject in subjects
            ]
        return found

    def _everything(self, side: int) -> _Nodes:
        # A node's own name is a fact here, because a slice's selector may refer to it.
        facts = self._facts[side]
        names = [node.name for nodes in self._fleets[side].members.values() for node in nodes]
        return [facts[None], *([*facts[name], Fact("node", "", name)] for name in names)]

    def _pools(self, left: Pool, right: Pool) -> list[Difference]:
        before, after = (
            [facts[node.name] for node in fleet.members[pool.name]]
            for pool, fleet, facts in zip((left, right), self._fleets, self._facts, strict=True)
        )
        old, new = _shape(left) | {"nodes": left.nodes}, _shape(right) | {"nodes": right.nodes}
        found = [
            Difference(left.name, trait, _shortened(old[trait]), _shortened(new[trait]))
            for trait in old
            if old[trait] != new[trait]
        ]
        return found + self._nodes(left.name, before, after)

    def _nodes(self, pool: str | None, before: _Nodes, after: _Nodes) -> list[Difference]:
        left, right = (Counter(map(self._signature, nodes)) for nodes in (before, after))
        gone, come = list((left - right).elements()), list((right - left).elements())
        found = list(_changed_facts(pool, gone, come)) if gone and come else []
        if gone and len(gone) == len(come) and not found:
            found.append(Difference(pool, "nodes", "these values", "the same, combined otherwise"))
        if self._groups and len(before) == len(after):
            old, new = self._groups.sizes(before), self._groups.sizes(after)
            found += [
                Difference(pool, f"groups of {subject}", _sizes(old[subject]), _sizes(new[subject]))
                for subject in sorted((old.keys() & new.keys()) - {each.subject for each in found})
                if old[subject] != new[subject]
            ]
        return found

    def _signature(self, facts: list[Fact]) -> tuple[Fact, ...]:
        return tuple(sorted(map(self._groups.blanked, facts) if self._groups else facts))


def _shape(pool: Pool) -> dict[str, Any]:
    instances = pool.mig and " ".join(f"{n}x{profile}" for profile, n in pool.mig.instances.items())
    return {
        "product": pool.product,
        "cards per node": pool.gpus_per_node,
        "MIG strategy": pool.mig and pool.mig.strategy,
        "MIG instances": instances or None,
        "sharing": pool.sharing,
        "replicas": pool.replicas,
    }


def _paired(left: list[Pool], right: list[Pool]) -> list[tuple[Pool | None, Pool | None]]:
    """Names can shift between snapshots, so pools of one model pair up by likeness."""

    def traits(pool: Pool) -> list[Any]:
        fields = msgspec.structs.asdict(pool)
        for varying in ("name", "nodes", "zones", "nvlink_domains", "device_plugin"):
            del fields[varying]
        return list(fields.values())

    old, new = list(map(traits, left)), list(map(traits, right))
    candidates = sorted(
        (sum(x != y for x, y in zip(old[i], new[j], strict=True)), abs(a.nodes - b.nodes), i, j)
        for i, a in enumerate(left)
        for j, b in enumerate(right)
        if a.vendor == b.vendor and (a.product == b.product or None in (a.product, b.product))
    )
    partners: dict[int, int] = {}
    unpaired = set(range(len(right)))
    for *_, i, j in candidates:
        if i not in partners and j in unpaired:
            partners[i] = j
            unpaired.remove(j)
    return [
        *((pool, right[partners[i]] if i in partners else None) for i, pool in enumerate(left)),
        *((None, right[j]) for j in sorted(unpaired)),
    ]


def _changed_facts(
    pool: str | None, gone: list[tuple[Fact, ...]], come: list[tuple[Fact, ...]]
) -> Iterator[Difference]:
    before, after = (Counter(fact for facts in nodes for fact in facts) for nodes in (gone, come))
    lost, gained = _by_subject(before - after), _by_subject(after - before)
    subjects_before, subjects_after = ({fact.subject for fact in side} for side in (before, after))
    for subject in sorted(lost.keys() | gained.keys()):
        # The facts of nodes that were added or removed are told by the node count.
        is_only_fewer = (
            len(gone) > len(come) and subject not in gained and subject in subjects_after
        )
        is_only_more = len(gone) < len(come) and subject not in lost and subject in subjects_before
        if is_only_fewer or is_only_more:
            continue
        gate = next((gate for start, gate in _GATES.items() if subject.startswith(start)), None)
        is_wiped = gate and subject not in subjects_after
        hint = f"a server with the {gate} gate off drops these silently" if is_wiped else None
        yield Difference(
            pool, subject, _values(lost.get(subject)), _values(gained.get(subject)), hint
        )


def _by_subject(facts: Counter[Fact]) -> dict[str, Counter[str]]:
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for fact, count in facts.items():
        values[fact.subject][fact.value] += count
    return dict(values)


def _values(values: Counter[str] | None) -> str:
    if not values:
        return _ABSENT
    ranked = sorted(values.items(), key=lambda pair: (-pair[1], pair[0]))
    if len(ranked[0][0]) > _VALUE_WIDTH and len(ranked) > 1:
        return f"{values.total()}, such as {_shortened(ranked[0][0])}"
    shown = [f"{_shortened(value)} (x{count})" for value, count in ranked[:_VALUES_SHOWN]]
    others = len(ranked) - _VALUES_SHOWN
    return ", ".join(shown) + (f" and {others} more" if others > 0 else "")


def _shortened(value: object) -> str:
    text = "none" if value is None else str(value)
    return text if len(text) <= _VALUE_WIDTH else f"{text[: _VALUE_WIDTH - 3]}..."


def _sizes(groupings: list[list[int]]) -> str:
    return "; ".join(
        " + ".join(f"{count} of size {size}" for size, count in Counter(sizes).items())
        for sizes in groupings
    )
