"""What differs between the pools of two fleets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ghostgpu.transform.comparison.changes import (
    ABSENT,
    Change,
    Difference,
    GroupChange,
    MemberChange,
    Replacement,
    TraitChange,
    ValueChange,
)
from ghostgpu.transform.comparison.facts import Fact, Subject, Topic, cluster_facts
from ghostgpu.transform.comparison.groups import Groups
from ghostgpu.transform.comparison.pairing import paired
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.inference.traits import distinctions, mig_layout

_Signature = tuple[Fact, ...]
_Nodes = dict[str | None, list[Fact]]
_TRANSITIONS_SHOWN = 3


class PoolComparer:
    """With `groups`, the two sides' aliases are unrelated, the nodes' names among them."""

    def __init__(self, fleets: list[Fleet], with_classes: bool, groups: Groups | None) -> None:
        self._fleets = fleets
        self._groups = groups
        self.facts = [cluster_facts(fleet.cluster, with_classes=with_classes) for fleet in fleets]
        self._pool_before = {n.name: p for p in fleets[0].pools for n in fleets[0].members[p.name]}
        self._has_names = not groups and len(self.facts[0].keys() & self.facts[1].keys()) > 1

    def run(self) -> list[Difference]:
        found: list[Difference] = []
        told_apart = [distinctions(fleet.pools) for fleet in self._fleets]
        for left, right in paired(*(fleet.pools for fleet in self._fleets)):
            if pool := left or right:
                distinction = told_apart[not left].get(pool.name)
                if right and not distinction and right.name in told_apart[1]:
                    distinction = f"{right.name} in B; " if right.name != pool.name else ""
                    distinction += told_apart[1][right.name]
                for change in self._pools(left, right):
                    found.append(change.told(pool.name))
                    found[-1].distinction = distinction
        shared: list[_Nodes] = [{None: facts[None]} for facts in self.facts]
        found += [change.told(None) for change in self._nodes(*shared, are_named=False)]
        if self._groups and not found:
            subjects = self._groups.rearranged(self._everything(0), self._everything(1))
            found += [MemberChange(subject).told(None) for subject in subjects]
        return found

    def _everything(self, side: int) -> list[list[Fact]]:
        # A node's own name is a fact here, because a slice's selector may refer to it.
        facts, names = self.facts[side], self._fleets[side].twin_names
        return [facts[None], *([*facts[n], Fact(Topic.NODE.about(), "", n)] for n in names)]

    def _pools(self, left: Pool | None, right: Pool | None) -> list[Change]:
        if not (left and right):
            sizes = (f"{pool.nodes} node(s)" if pool else ABSENT for pool in (left, right))
            return [TraitChange("pool", *sizes), *(self._origins(right) if right else ())]
        before, after = (
            dict[str | None, list[Fact]]((n.name, facts[n.name]) for n in fleet.members[pool.name])
            for pool, fleet, facts in zip((left, right), self._fleets, self.facts, strict=True)
        )
        size = [TraitChange("nodes", left.nodes, right.nodes)] if left.nodes != right.nodes else []
        nodes = self._nodes(before, after, are_named=self._has_names)
        return [*_changed_traits(left, right), *size, *nodes]

    def _origins(self, pool: Pool) -> Iterator[Change]:
        """How the nodes of a new pool differ from what they were in their old one."""
        names = [node.name for node in self._fleets[1].members[pool.name] if self._has_names]
        origins = {old.name: old for name in names if (old := self._pool_before.get(name))}
        for old in origins.values():
            yield from _changed_traits(old, pool)

    def _nodes(self, before: _Nodes, after: _Nodes, *, are_named: bool) -> list[Change]:
        old, new = ({n: self._signature(f) for n, f in side.items()} for side in (before, after))
        found: list[Change] = []
        if Counter(old.values()) != Counter(new.values()):
            found += _changed_nodes(old, new) if are_named else _changed_sets(old, new)
        if self._groups and len(before) == len(after):
            sizes = self._groups.sizes(before.values()), self._groups.sizes(after.values())
            told = {change.subject for change in found if isinstance(change, ValueChange)}
            found += [
                GroupChange(subject, sizes[0][subject], sizes[1][subject])
                for subject in sorted((sizes[0].keys() & sizes[1].keys()) - told, key=str)
                if sizes[0][subject] != sizes[1][subject]
            ]
        return found

    def _signature(self, facts: list[Fact]) -> _Signature:
        return tuple(sorted(map(self._groups.blanked, facts) if self._groups else facts))


def _changed_traits(left: Pool, right: Pool) -> Iterator[Change]:
    def traits(pool: Pool) -> dict[str, object]:
        instances = pool.mig and " ".join(f"{n}x{name}" for name, n in pool.mig.instances.items())
        return {
            "product": pool.product,
            "cards per node": pool.gpus_per_node,
            "MIG strategy": pool.mig and pool.mig.strategy,
            "MIG instances": instances or None,
            "MIG layout": mig_layout(pool),
            "sharing": pool.sharing,
            "replicas": pool.replicas,
        }

    old, new = traits(left), traits(right)
    return (TraitChange(each, old[each], new[each]) for each in old if old[each] != new[each])


def _unmatched(
    old: Iterable[_Signature], new: Iterable[_Signature]
) -> tuple[list[_Signature], list[_Signature]]:
    left, right = Counter(old), Counter(new)
    return list((left - right).elements()), list((right - left).elements())


def _changed_nodes(
    old: dict[str | None, _Signature], new: dict[str | None, _Signature]
) -> Iterator[Change]:
    """Where nodes keep their names, a change is told only if one node had it."""
    transitions: dict[Subject, list[tuple[Counter[str], Counter[str]]]] = defaultdict(list)
    for name in old:
        if name in new and old[name] != new[name]:
            for subject, values in changed_values(old[name], new[name]).items():
                transitions[subject].append(values)
    remaining = {fact.subject for signature in set(new.values()) for fact in signature}
    for subject in sorted(transitions, key=str):
        alike: dict[object, list[tuple[Counter[str], Counter[str]]]] = defaultdict(list)
        for lost, gained in transitions[subject]:
            alike[frozenset(lost), frozenset(gained)].append((lost, gained))
        for each in alike.values() if len(alike) <= _TRANSITIONS_SHOWN else [transitions[subject]]:
            lost, gained = Counter[str](), Counter[str]()
            for more_lost, more_gained in each:
                lost.update(more_lost)
                gained.update(more_gained)
            yield ValueChange(subject, lost, gained, is_wiped=subject not in remaining)
    gone, come = _unmatched(
        (old[n] for n in old if n not in new), (new[n] for n in new if n not in old)
    )
    if gone and come:
        yield _replacement(gone, come)


def _changed_sets(
    old: dict[str | None, _Signature], new: dict[str | None, _Signature]
) -> list[Change]:
    """Where they do not, what the one side has more of is told against the other."""
    gone, come = _unmatched(old.values(), new.values())
    if not (gone and come):
        return []
    before, after = ([fact for facts in nodes for fact in facts] for nodes in (gone, come))
    had, has = ({fact.subject for fact in side} for side in (before, after))
    found: list[Change] = []
    for subject, (lost, gained) in changed_values(before, after).items():
        # The facts of nodes that were added or removed are told by the node count.
        is_only_fewer = len(gone) > len(come) and not gained and subject in has
        is_only_more = len(gone) < len(come) and not lost and subject in had
        if not (is_only_fewer or is_only_more):
            found.append(ValueChange(subject, lost, gained, is_wiped=subject not in has))
    return found or ([_replacement(gone, come)] if len(gone) == len(come) else [])


def _replacement(gone: list[_Signature], come: list[_Signature]) -> Change:
    varying = {fact for each in {*gone, *come} for fact in each}.difference(
        set(gone[0]).intersection(*gone, *come)
    )
    examples = ([fact for fact in min(side) if fact in varying] for side in (gone, come))
    return Replacement(len(gone), next(examples), len(come), next(examples))


def changed_values(
    before: Iterable[Fact], after: Iterable[Fact]
) -> dict[Subject, tuple[Counter[str], Counter[str]]]:
    """By subject, the values that were lost and those that were gained."""
    old, new = Counter(before), Counter(after)
    changed: dict[Subject, tuple[Counter[str], Counter[str]]] = {}
    for side, facts in enumerate((old - new, new - old)):
        for fact, count in facts.items():
            changed.setdefault(fact.subject, (Counter(), Counter()))[side][fact.value] += count
    return {subject: changed[subject] for subject in sorted(changed, key=str)}
