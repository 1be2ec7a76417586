"""What is stuck and why, which cards are offline, and who holds the rest, as parts of a page."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from ghostgpu.render.reports import causes
from ghostgpu.render.reports.markup import (
    badge,
    document,
    escaped,
    findings_list,
    prose,
    table,
    tiles,
)
from ghostgpu.snapshot.wording import counted, plural, some
from ghostgpu.transform.causes.answers import NodeCards, Why
from ghostgpu.transform.workloads.owners import Named

_COLOURS = 8
_HOLDERS_SHOWN = 12
_ROWS_PER_POOL = 60
# Past this many units on a node, a holder's are one bar.
_MOST_CELLS = 16


def write(why: Why, cards: list[NodeCards], *, real_names: bool) -> str:
    facts = "real names: do not share" if real_names else "names are aliases"
    parts = [tiles(figures(why)), *sections(why, cards), findings_list(why.findings)]
    return document("Stuck GPU workloads", facts, parts, why.aliases)


def figures(why: Why) -> dict[str, str]:
    def figure(count: int) -> str:
        return f'<span class="alarm">{count:,}</span>' if count else "0"

    stuck, offline = len(why.stuck), sum(each.cards for each in why.offline)
    found = {f"{plural(stuck, 'workload')} stuck": figure(stuck)} if why.has_workloads else {}
    return found | {f"{plural(offline, 'card')} offline": figure(offline)}


def sections(why: Why, cards: list[NodeCards]) -> Iterator[str]:
    shown, rest = causes.groups(why)
    if shown:
        yield "<h2>What is stuck</h2>"
        yield from map(_group, shown)
        yield from (f"<p>{escaped(line)}</p>" for line in rest)
    if why.offline:
        rows = [(f"{each.cards:,}", each.reason, some(each.nodes)) for each in why.offline]
        yield "<h2>Cards that are offline</h2>"
        yield table(("Cards", "Why", "Nodes"), ([*map(escaped, row)] for row in rows))
    if any(node.free is not None for node in cards):
        yield from _holders(cards)


def _group(group: causes.Group) -> str:
    first = group.members[0]
    rows = [
        (
            "Also" if place else "Cause",
            f"{prose(cause.summary)} {badge(cause.code)} "
            + badge(cause.basis) * (cause.basis != "observed"),
        )
        for place, cause in enumerate(first.causes)
    ]
    rows += [("Said", f'<span class="quiet">{escaped(text)}</span>') for text in first.said[:2]]
    rows += [("Same", escaped(group.others))] * bool(group.others)
    for label, text, fix in causes.steps(first):
        rows.append((label, prose(text) + f"<pre>{escaped(fix.command)}</pre>" * bool(fix.command)))
    body = "".join(f"<dt>{topic}<dd>{text}" for topic, text in rows)
    return f'<section class="stuck"><h3>{escaped(group.title)}</h3><dl>{body}</dl></section>'


def _name(holder: Named | None) -> str:
    return (
        f"{holder.namespace}/{holder.kind} {holder.name}"
        if holder
        else "pods that the input does not name"
    )


def _holders(cards: list[NodeCards]) -> Iterator[str]:
    units: dict[Named | None, Counter[str]] = {}
    nodes: dict[Named | None, set[str]] = {}
    for node in cards:
        for each in node.held:
            units.setdefault(each.holder, Counter())[node.unit] += each.units  # type: ignore[assignment]
            nodes.setdefault(each.holder, set()).add(node.name)
    ranked = sorted(units, key=lambda holder: (-units[holder].total(), _name(holder)))
    numbers = {holder: place for place, holder in enumerate(ranked, 1)}
    yield "<h2>Who holds the cards</h2>"
    rows = [
        [
            f'<span class="cells key">{_cell(numbers[holder])}</span> {escaped(_name(holder))}',
            escaped(", ".join(f"{count:,g} {unit}" for unit, count in units[holder].items())),
            f"{len(nodes[holder]):,}",
        ]
        for holder in ranked[:_HOLDERS_SHOWN]
    ]
    yield table(("Workload", "Holds", "Nodes"), rows) if rows else '<p class="quiet">Nobody.</p>'
    more = len(ranked) - len(rows)
    legend = (
        "Each row is a node, and each box a card or a part of one, with the number of its holder."
    )
    yield (
        f'<p class="legend quiet"><span>{f"{more:,} more hold fewer. " * bool(more)}{legend}</span>'
        '<span><span class="cells key"><b class="free"></b></span> free</span>'
        '<span><span class="cells key"><b class="lost">&times;</b></span> offline</span></p>'
    )
    for pool, members in groupby(cards, key=lambda node: node.pool):
        yield _pool(pool, list(members), numbers)


def _cell(number: int, title: str = "", width: float = 1) -> str:
    style = f' style="flex:{width:g}"' * (width != 1)
    tip = f' title="{escaped(title)}"' * bool(title)
    return f'<b class="c{number % _COLOURS}"{style}{tip}>{number}</b>'


def _pool(pool: str, nodes: list[NodeCards], numbers: dict[Named | None, int]) -> str:
    """Nodes that look alike share a row, and those that are partly free come first."""
    alike: dict[tuple[str, str], list[str]] = {}
    for node in sorted(
        nodes, key=lambda each: (not each.offline, not (each.free and each.held), -(each.free or 0))
    ):
        note = (
            f" {node.unit.rpartition('/')[2]}" * (len({n.unit for n in nodes[:8]}) > 1)
            + ", cordoned" * node.is_cordoned
        )
        alike.setdefault((_cells(node, numbers), note), []).append(node.name)
    rows = [
        f'<div class="row"><span>{escaped(some(names, 1) + note)}</span>'
        f'<span class="cells">{cells}</span></div>'
        for (cells, note), names in list(alike.items())[:_ROWS_PER_POOL]
    ]
    hidden = sum(map(len, list(alike.values())[_ROWS_PER_POOL:]))
    more = f'<p class="quiet">and {counted(hidden, "more node")}</p>' * bool(hidden)
    body = f'<div class="rows">{"".join(rows)}</div>{more}'
    return f'<section class="grid"><h3>{escaped(pool)}</h3>{body}</section>'


def _cells(node: NodeCards, numbers: dict[Named | None, int]) -> str:
    def widths(units: float) -> list[float]:
        whole, part = divmod(round(units, 2), 1)
        if node.total > _MOST_CELLS or whole > _MOST_CELLS:
            return [units] * bool(units)
        return [1.0] * int(whole) + [part] * bool(part)

    cells = [
        _cell(numbers[each.holder], _name(each.holder), width)
        for each in node.held
        for width in widths(each.units)
    ]
    cells += (f'<b class="free" style="flex:{width:g}"></b>' for width in widths(node.free or 0))
    cells += (
        f'<b class="lost" style="flex:{width:g}">&times;</b>' for width in widths(node.offline)
    )
    return "".join(cells)
