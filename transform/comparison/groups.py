"""Compares aliased values by the groups they form, since two files' aliases are unrelated."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from ghostgpu.transform.comparison.facts import Fact, Subject
from ghostgpu.transform.privacy.aliases import alias_pattern

_ROUNDS = 3


def _blank(text: str) -> str:
    return alias_pattern().sub("<alias>", text)


def _blank_subject(subject: Subject) -> Subject:
    return subject._replace(name=_blank(subject.name), driver=_blank(subject.driver))


def _blanked(fact: Fact) -> Fact:
    return Fact(_blank_subject(fact.subject), _blank(fact.item), _blank(fact.value))


def _aliases(fact: Fact) -> list[str]:
    return alias_pattern().findall(" ".join([*fact.subject, fact.item, fact.value]))


class Groups:
    def __init__(self) -> None:
        self.blanked = cache(_blanked)
        self._aliases = cache(_aliases)

    def sizes(self, nodes: Iterable[list[Fact]]) -> dict[Subject, list[list[int]]]:
        """By subject, the sizes of its groups. Aliased subjects share one entry."""
        members: dict[Subject, Counter[str]] = defaultdict(Counter)
        for facts in nodes:
            for fact in filter(self._aliases, facts):
                members[fact.subject][fact.value] += 1
        sizes: dict[Subject, list[list[int]]] = defaultdict(list)
        for subject, counts in members.items():
            sizes[_blank_subject(subject)].append(sorted(counts.values(), reverse=True))
        return {subject: sorted(each) for subject, each in sizes.items()}

    def rearranged(self, left: list[list[Fact]], right: list[list[Fact]]) -> list[Subject]:
        """The subjects whose groups have other members, found by colour refinement.

        A node's colour starts as its facts less their aliases, and how many nodes are in exactly
        the same groups. In each round an alias takes the colours of the nodes that use it, and a
        node those of its aliases.
        """
        sides = [[list(filter(self._aliases, facts)) for facts in side] for side in (left, right)]
        colours = [self._first_colours(side) for side in (left, right)]
        for _ in range(_ROUNDS):
            (colours[0], before), (colours[1], after) = map(self._refine, sides, colours)
            if before != after:
                return sorted(
                    {subject for subject, _ in (before - after) + (after - before)}, key=str
                )
        return []

    def _first_colours(self, nodes: list[list[Fact]]) -> list[int]:
        used = [{a for fact in facts for a in self._aliases(fact)} for facts in nodes]
        users = Counter(alias for aliases in used for alias in aliases)
        shared = [frozenset(alias for alias in aliases if users[alias] > 1) for aliases in used]
        companions = Counter(shared)
        return [
            hash((frozenset(map(self.blanked, facts)), companions[aliases]))
            for facts, aliases in zip(nodes, shared, strict=True)
        ]

    def _refine(
        self, nodes: list[list[Fact]], colours: list[int]
    ) -> tuple[list[int], Counter[tuple[Subject, int]]]:
        uses: dict[str, list[int]] = defaultdict(list)
        for facts, colour in zip(nodes, colours, strict=True):
            for fact in facts:
                for position, alias in enumerate(self._aliases(fact)):
                    uses[alias].append(hash((colour, self.blanked(fact), position)))
        of_alias = {alias: hash(tuple(sorted(each))) for alias, each in uses.items()}
        refined, tally = [], Counter[tuple[Subject, int]]()
        for facts, colour in zip(nodes, colours, strict=True):
            coloured = [
                (
                    self.blanked(fact).subject,
                    hash((colour, *map(of_alias.get, self._aliases(fact)))),
                )
                for fact in facts
            ]
            tally.update(coloured)
            refined.append(hash((colour, *sorted(coloured))))
        return refined, tally
