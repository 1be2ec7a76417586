"""Finds per-card MIG layouts that add up to a node's totals."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from operator import mul, sub
from typing import Literal

import msgspec

from ghostgpu.transform.hardware.profiles import read_profile_name
from ghostgpu.transform.hardware.tables import Profile, cards

MOST_CARDS = 64
EFFORT = 300_000

_UNKNOWN_CARD_SLICES = 7
# Sizes in profile names are rounded, so a full card can add up to a little more than it has.
_NAME_ROUNDING = 1.08

_Counts = tuple[int, ...]
_Layout = tuple[_Counts, ...]
Outcome = Literal["unique", "several", "impossible", "unsolved"]


class Placement(msgspec.Struct, frozen=True):
    profile: str
    start: int
    size: int


@dataclass(frozen=True)
class Geometry:
    """One card. `memory_gb` limits a card whose placements are unknown."""

    compute_slices: int
    profiles: tuple[Profile, ...]
    memory_gb: float = math.inf


@dataclass(frozen=True)
class Solution:
    outcome: Outcome
    cards: list[list[Placement]] | None = None


def geometry_for(
    card_id: str | None, totals: Mapping[str, int], memory_mib: int | None
) -> Geometry:
    """The card's table, cut to the profiles in use; without one, what their names say."""
    names = {read.parent: read for read in map(read_profile_name, sorted(totals)) if read}
    card = cards().get(card_id or "")
    listed = tuple(profile for profile in card.profiles if profile.name in names) if card else ()
    if card and len(listed) == len(names):
        return Geometry(card.compute_slices, listed)
    slices = max([_UNKNOWN_CARD_SLICES, *(read.compute for read in names.values())])
    profiles = tuple(
        Profile(
            name,
            compute=read.compute,
            size=read.compute,
            most=1 if read.has_media_engines else slices // read.compute,
            starts=tuple(range(slices - read.compute + 1)),
        )
        for name, read in names.items()
    )
    memory_gb = memory_mib / 1024 * _NAME_ROUNDING if memory_mib else math.inf
    return Geometry(slices, profiles, memory_gb)


def solve(
    geometry: Geometry, totals: Mapping[str, int], card_count: int, *, allow_empty: bool = True
) -> Solution:
    """A layout over exactly `card_count` cards, even if possible, and whether others fit."""
    wanted = _gpu_instances(geometry, totals)
    if wanted is None or card_count > MOST_CARDS:
        return Solution("unsolved")
    found, is_exhausted = _search(geometry, wanted, card_count, allow_empty)
    if not found:
        return Solution("unsolved" if is_exhausted else "impossible")
    layout = sorted(found[0], reverse=True)
    placed = [list(_single_card_layouts(geometry)[counts]) for counts in layout]
    is_split = any(name not in {profile.name for profile in geometry.profiles} for name in totals)
    is_unique = len(found) == 1 and not is_exhausted and not (is_split and card_count > 1)
    return Solution("unique" if is_unique else "several", _with_compute_instances(placed, totals))


def fewest_cards(geometry: Geometry, totals: Mapping[str, int]) -> int:
    """A lower bound, which is exact unless the effort runs out."""
    wanted = _gpu_instances(geometry, totals)
    if wanted is None:
        return 1
    fewest = min(_Search(geometry, allow_empty=True).lower_bound(wanted), MOST_CARDS**2)
    for count in range(fewest, MOST_CARDS):
        if solve(geometry, totals, count).outcome != "impossible":
            return count
    return fewest


def fullest_layouts(geometry: Geometry) -> list[dict[str, int]]:
    """What one card can hold with no room for another of these profiles."""
    layouts = _single_card_layouts(geometry)
    return [
        {profile.name: count for profile, count in zip(geometry.profiles, counts, strict=True)}
        for counts in sorted(layouts, reverse=True)
        if not any(other != counts and min(map(sub, other, counts)) >= 0 for other in layouts)
    ]


def _gpu_instances(geometry: Geometry, totals: Mapping[str, int]) -> _Counts | None:
    """Compute instances such as 1c.3g.40gb are counted as the fewest GPU instances they fill."""
    slices: Counter[str] = Counter()
    for name, count in totals.items():
        if (read := read_profile_name(name)) is None:
            return None
        slices[read.parent] += count * read.compute_share
    return tuple(-(-slices[profile.name] // profile.compute) for profile in geometry.profiles)


def _with_compute_instances(
    layout: list[list[Placement]], totals: Mapping[str, int]
) -> list[list[Placement]]:
    waiting = Counter(totals)
    names = [
        (name, read) for name in sorted(totals, reverse=True) if (read := read_profile_name(name))
    ]

    def fill(instance: Placement) -> Iterator[Placement]:
        used = 0
        for name, read in names:
            while read.parent == instance.profile and waiting[name] and used < read.compute:
                waiting[name] -= 1
                used += read.compute_share
                yield Placement(name, instance.start, instance.size)

    return [[part for instance in card for part in fill(instance)] for card in layout]


@cache
def _single_card_layouts(geometry: Geometry) -> dict[_Counts, tuple[Placement, ...]]:
    """Everything that one card can hold, each with one legal placement."""
    profiles = geometry.profiles
    gigabytes = [read.memory_gb if (read := read_profile_name(p.name)) else 0 for p in profiles]
    compute = [profile.compute for profile in profiles]
    layouts: dict[_Counts, tuple[Placement, ...]] = {}
    visited = set()

    def extend(counts: _Counts, placed: tuple[Placement, ...], free_from: int) -> None:
        is_too_much = (
            _dot(counts, compute) > geometry.compute_slices
            or _dot(counts, gigabytes) > geometry.memory_gb
        )
        if is_too_much or (counts, free_from) in visited:
            return
        visited.add((counts, free_from))
        layouts.setdefault(counts, placed)
        for index, profile in enumerate(profiles):
            start = next((start for start in profile.starts if start >= free_from), None)
            if start is not None and counts[index] < profile.most:
                more = (*counts[:index], counts[index] + 1, *counts[index + 1 :])
                instance = Placement(profile.name, start, profile.size)
                extend(more, (*placed, instance), start + profile.size)

    extend((0,) * len(profiles), (), 0)
    return layouts


def _dot(counts: _Counts, weights: list[int]) -> int:
    return sum(map(mul, counts, weights))


@cache
def _bounds(geometry: Geometry) -> list[tuple[list[int], int]]:
    """Ways to weigh instances, each with the most that one card can carry."""
    profiles = geometry.profiles
    indexes = range(len(profiles))
    weightings = [[p.compute for p in profiles], [p.size for p in profiles]]
    weightings += [[p.size // 2 for p in profiles], [p.compute // 2 for p in profiles]]
    weightings += [
        [int(index in chosen) for index in indexes]
        for size in (1, 2)
        for chosen in combinations(indexes, size)
    ]
    layouts = _single_card_layouts(geometry)
    return [(weights, max(_dot(counts, weights) for counts in layouts)) for weights in weightings]


@lru_cache(maxsize=4096)
def _search(
    geometry: Geometry, wanted: _Counts, card_count: int, allow_empty: bool
) -> tuple[list[_Layout], bool]:
    """Distinct layouts, the most even first, and whether the search gave up."""
    search = _Search(geometry, allow_empty)
    even = search.even_layout(wanted, card_count)
    found = [even] if even else []
    try:
        return found + [each for each in search.layouts(wanted, card_count) if each != even], False
    except _OutOfEffort:
        return found, True


class _OutOfEffort(Exception):
    pass


class _Search:
    """Depth first, fullest card first, stopping at the second distinct layout."""

    def __init__(self, geometry: Geometry, allow_empty: bool) -> None:
        sizes = [profile.size + profile.compute for profile in geometry.profiles]
        self._options = sorted(_single_card_layouts(geometry), key=lambda c: (-_dot(c, sizes), c))
        self._hardest_first = sorted(range(len(sizes)), key=lambda index: -sizes[index])
        self._bounds = _bounds(geometry)
        self._allow_empty = allow_empty
        self._effort = EFFORT
        self._known: dict[tuple[_Counts, int], list[_Layout]] = {}

    def lower_bound(self, wanted: _Counts) -> int:
        return max(-(-_dot(wanted, weights) // max(most, 1)) for weights, most in self._bounds)

    def even_layout(self, wanted: _Counts, card_count: int) -> _Layout | None:
        """The same on as many cards as possible, which every stock layout is."""
        for used in range(card_count, 0 if self._allow_empty else card_count - 1, -1):
            each = tuple(count // max(used, 1) for count in wanted)
            if used and each in self._options and not any(count % used for count in wanted):
                return ((0,) * len(wanted),) * (card_count - used) + (each,) * used
        return None

    def layouts(self, wanted: _Counts, card_count: int) -> list[_Layout]:
        if not any(wanted):
            return [(wanted,) * card_count] if self._allow_empty or not card_count else []
        if (wanted, card_count) not in self._known:
            self._known[wanted, card_count] = self._first_two(wanted, card_count)
        return self._known[wanted, card_count]

    def _first_two(self, wanted: _Counts, card_count: int) -> list[_Layout]:
        found: list[_Layout] = []
        if self.lower_bound(wanted) > card_count or (
            not self._allow_empty and sum(wanted) < card_count
        ):
            return found
        hardest = next(index for index in self._hardest_first if wanted[index])
        for option in self._options:
            self._effort -= 1
            if self._effort < 0:
                raise _OutOfEffort
            if not option[hardest] or min(rest := tuple(map(sub, wanted, option))) < 0:
                continue
            for others in self.layouts(rest, card_count - 1):
                if (layout := tuple(sorted((option, *others)))) not in found:
                    found.append(layout)
                if len(found) == 2:
                    return found
        return found
