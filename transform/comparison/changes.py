"""The kinds of change that a comparison finds, and how each is told."""

from collections import Counter
from dataclasses import dataclass

import msgspec

from ghostgpu.snapshot.wording import some
from ghostgpu.transform.comparison.facts import Fact, Subject

ABSENT = "absent"
_VALUES_SHOWN = 3
_VALUE_WIDTH = 60


class Difference(msgspec.Struct):
    """`pool` is None for what belongs to the whole cluster.

    `distinction` tells the pool from others that have a like name.
    """

    pool: str | None
    subject: str
    before: str
    after: str
    hint: str | None = None
    distinction: str | None = None


@dataclass(frozen=True)
class TraitChange:
    """In something that is said of a pool as a whole, such as its size."""

    trait: str
    before: object
    after: object

    def told(self, pool: str | None) -> Difference:
        before, after = (
            "none" if each is None else str(each) for each in (self.before, self.after)
        )
        return Difference(pool, self.trait, before, after)


@dataclass(frozen=True)
class ValueChange:
    """`is_wiped` means that nothing on the second side has this subject."""

    subject: Subject
    lost: Counter[str]
    gained: Counter[str]
    is_wiped: bool

    def told(self, pool: str | None) -> Difference:
        gate = self.subject.topic.gate if self.is_wiped else None
        hint = gate and f"a server with the {gate.name} gate off drops these silently"
        return Difference(pool, str(self.subject), _values(self.lost), _values(self.gained), hint)


@dataclass(frozen=True)
class GroupChange:
    """In the sizes of the groups that a subject's aliases form."""

    subject: Subject
    before: list[list[int]]
    after: list[list[int]]

    def told(self, pool: str | None) -> Difference:
        subject = f"groups of {self.subject}"
        return Difference(pool, subject, _sizes(self.before), _sizes(self.after))


@dataclass(frozen=True)
class MemberChange:
    """The groups have the same sizes as before, but other members."""

    subject: Subject

    def told(self, pool: str | None) -> Difference:
        return Difference(pool, str(self.subject), "some groups", "groups with other members")


@dataclass(frozen=True)
class Replacement:
    """Some nodes left and others came. Each side has facts that set one of them apart."""

    left: int
    only_before: list[Fact]
    came: int
    only_after: list[Fact]

    def told(self, pool: str | None) -> Difference:
        def example(count: int, verb: str, facts: list[Fact]) -> str:
            listed = some([f"{fact.subject}: {_shortened(fact.value)}" for fact in facts], 3)
            return f"{count} {verb}" + (f" (one with {listed})" if facts else "")

        before = example(self.left, "left", self.only_before)
        return Difference(pool, "membership", before, example(self.came, "came", self.only_after))


Change = Replacement | TraitChange | ValueChange | GroupChange | MemberChange


def _values(values: Counter[str]) -> str:
    if not values:
        return ABSENT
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
