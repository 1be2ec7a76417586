"""The page of `why`, and its grid of who holds each card."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from ghostgpu.render.reports.markup import page
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.causes.answers import NodeCards, Why
from ghostgpu.transform.workloads.owners import Named

_HOLDERS_SHOWN = 12
_ROWS_PER_POOL = 60
# Past this many units on a node, a holder's are one bar.
_MOST_CELLS = 16


class Cell(NamedTuple):
    """A card, or a part of one. With no holder's `number`, its `title` is `free` or `lost`."""

    number: int
    title: str
    width: float


class Holder(NamedTuple):
    name: str
    units: str
    nodes: int


class PoolRows(NamedTuple):
    name: str
    rows: list[tuple[str, tuple[Cell, ...]]]
    more_nodes: int


class Grid(NamedTuple):
    holders: list[Holder]
    more_holders: int
    pools: list[PoolRows]


def write(why: Why, cards: list[NodeCards], *, is_private: bool) -> str:
    return page("why.html", why=why, grid=grid(cards), aliases=why.aliases, is_private=is_private)


def _name(holder: Named | None) -> str:
    return str(holder) if holder else "pods that the input does not name"


def grid(cards: list[NodeCards]) -> Grid | None:
    """None if the input does not show what is free."""
    if all(node.free is None for node in cards):
        return None
    units: dict[Named | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    nodes: dict[Named | None, set[str]] = defaultdict(set)
    for node in cards:
        for each in node.held:
            units[each.holder][node.unit] += each.units
            nodes[each.holder].add(node.name)
    ranked = sorted(units, key=lambda holder: (-sum(units[holder].values()), _name(holder)))
    numbers = {holder: place for place, holder in enumerate(ranked, 1)}
    holders = [
        Holder(_name(h), ", ".join(f"{n:,g} {unit}" for unit, n in units[h].items()), len(nodes[h]))
        for h in ranked[:_HOLDERS_SHOWN]
    ]
    pools = [_pool(name, list(own), numbers) for name, own in groupby(cards, lambda n: n.pool)]
    return Grid(holders, len(ranked) - len(holders), pools)


def _pool(pool: str, nodes: list[NodeCards], numbers: dict[Named | None, int]) -> PoolRows:
    """Nodes that look alike share a row, and those that are partly free come first."""
    alike: dict[tuple[tuple[Cell, ...], str], list[str]] = defaultdict(list)
    has_several_units = len({node.unit for node in nodes[:8]}) > 1
    for node in sorted(
        nodes, key=lambda each: (not each.offline, not (each.free and each.held), -(each.free or 0))
    ):
        note = f" {node.unit.rpartition('/')[2]}" if has_several_units else ""
        note += ", cordoned" if node.is_cordoned else ""
        alike[_cells(node, numbers), note].append(node.name)
    rows = [(some(names, 1) + note, cells) for (cells, note), names in alike.items()]
    hidden = sum(map(len, list(alike.values())[_ROWS_PER_POOL:]))
    return PoolRows(pool, rows[:_ROWS_PER_POOL], hidden)


def _cells(node: NodeCards, numbers: dict[Named | None, int]) -> tuple[Cell, ...]:
    def widths(units: float) -> list[float]:
        whole, part = divmod(round(units, 2), 1)
        is_bar = node.total > _MOST_CELLS or whole > _MOST_CELLS
        return list(filter(None, [units] if is_bar else [1.0] * int(whole) + [part]))

    parts = [(numbers[each.holder], _name(each.holder), each.units) for each in node.held]
    parts += [(0, "free", node.free or 0), (0, "lost", node.offline)]
    return tuple(Cell(number, title, w) for number, title, units in parts for w in widths(units))
