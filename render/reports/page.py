"""The inventory as one HTML page, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ghostgpu.render.reports import phrases, stuck_page
from ghostgpu.render.reports.markup import badge, document, escaped, findings_list, table, tiles
from ghostgpu.snapshot.wording import counted, plural
from ghostgpu.transform.causes.answers import NodeCards, Why
from ghostgpu.transform.inference.inventory import Inventory, NodeStatus, PoolReport, Unit
from ghostgpu.transform.inference.pools import Instance

_HEALTH = {
    "healthy": ("ok", "", "healthy"),
    "degraded": ("bad", "!", "cards missing, or unwell"),
    "cordoned": ("off", "/", "cordoned"),
    "not-ready": ("down", "&times;", "NotReady"),
}
_FREE = {"f0": "nothing free", "f1": "up to half free", "f2": "over half free", "f3": "all free"}
_STRANDED = "held", "="
_DRAWN_TOPICS = ("MIG", "Zones")
_FEW_POOLS = 12
_FEW_NODES = 200
# Past this many, nodes are counted rather than drawn, which keeps the page small.
_DRAWN_NODES = 8000


def write(inventory: Inventory, why: Why, cards: list[NodeCards]) -> str:
    source = inventory.source
    facts = [
        source.captured_at and f"captured {source.captured_at}",
        source.server_version and f"Kubernetes {source.server_version}",
        "real node names: do not share" if source.real_names else "node names are synthetic",
    ]
    nodes: dict[str, list[NodeStatus]] = {}
    for node in inventory.nodes:
        nodes.setdefault(node.pool, []).append(node)
    pools, pending = inventory.shown_pools, inventory.pending or []
    parts = [
        _totals(inventory, why),
        *stuck_page.sections(why, cards),
        _attention(inventory),
        _section(
            phrases.pending_title(pending), phrases.PENDING_COLUMNS, map(phrases.pending, pending)
        ),
        _section("Queues", phrases.QUEUE_COLUMNS, phrases.queues(inventory)),
        _section(phrases.STRANDED_TITLE, phrases.STRANDED_COLUMNS, phrases.stranded(inventory)),
        "<h2>Pools</h2>",
        _overview(pools, nodes, source.usage),
        _legend(source.usage),
        *(_pool(inventory, pool, nodes[pool.name], len(pools) <= _FEW_POOLS) for pool in pools),
        findings_list(inventory.findings),
        _section("Evidence", phrases.EVIDENCE_COLUMNS, phrases.evidence(inventory)),
    ]
    return document("GPU fleet", " · ".join(filter(None, facts)), parts, inventory.aliases)


def _totals(inventory: Inventory, why: Why) -> str:
    totals = inventory.totals
    warnings = sum(finding.severity == "warning" for finding in inventory.findings)
    ailing = sum(node.health != "healthy" for node in inventory.nodes)
    at_least = "&ge; " * totals.gpus_is_lower_bound
    figures = {
        plural(totals.gpus, "card"): f"{at_least}{totals.gpus:,}",
        **stuck_page.figures(why),
        plural(totals.nodes, "node"): f"{totals.nodes:,}",
        plural(totals.pools, "pool"): f"{totals.pools:,}",
        f"{'node needs' if ailing == 1 else 'nodes need'} attention": f"{ailing:,}",
        f'<a href="#findings">{plural(warnings, "warning")}</a>': f"{warnings:,}",
    }
    return tiles(figures)


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(escaped, row)) for row in rows]
    return f"<h2>{title}</h2>{table([name.capitalize() for name in header], cells)}" * bool(cells)


def _attention(inventory: Inventory) -> str:
    items = "".join(f"<li>{escaped(line)}" for line in phrases.attention(inventory))
    return items and f'<h2>Needs attention</h2><ul class="attention">{items}</ul>'


def _overview(pools: list[PoolReport], nodes: dict[str, list[NodeStatus]], has_usage: bool) -> str:
    def row(pool: PoolReport) -> list[str]:
        name, count, per_node, basis, cards, memory = map(escaped, phrases.summary(pool))
        unwell = sum(node.health != "healthy" for node in nodes[pool.name])
        return [
            f'<a href="#{name}">{name}</a>',
            count,
            f"{badge(basis)} {per_node}",
            cards,
            memory,
            _unit_total(pool, lambda unit: unit.allocatable),
            *[_unit_total(pool, lambda unit: unit.free or 0)] * has_usage,
            *[_unit_total(pool, lambda unit: unit.stranded or 0)] * has_usage,
            f"{unwell:,}" if unwell else "",
        ]

    header = ["Pool", "Nodes", "Cards per node", "Cards", "Memory", "Units"]
    return table([*header, *["Free", "Stranded"] * has_usage, "Unwell"], map(row, pools), "figures")


def _unit_total(pool: PoolReport, count_of: Callable[[Unit], int]) -> str:
    """The two ways in which a card may be offered are never added up."""
    if pool.is_dynamic_mig:
        return "on demand"
    totals: Counter[str] = Counter()
    for unit in pool.units:
        totals[" DRA" if unit.is_dra else ""] += count_of(unit)
    return " or ".join(f"{count:,}{way}" for way, count in sorted(totals.items())) or "0"


def _legend(has_usage: bool) -> str:
    keys = list(_HEALTH.values())
    if has_usage:
        keys[:1] = [(kind, "", meaning) for kind, meaning in _FREE.items()]
        keys.append((*_STRANDED, "free, but stranded"))
    entries = "".join(
        f'<span><i class="{kind}">{mark}</i> {meaning}</span>' for kind, mark, meaning in keys
    )
    return f'<p class="legend quiet"><span>Each square is a node:</span>{entries}</p>'


def _pool(inventory: Inventory, pool: PoolReport, nodes: list[NodeStatus], is_open: bool) -> str:
    in_words = (line for line in phrases.details(inventory, pool) if line[0] not in _DRAWN_TOPICS)
    lines = groupby(in_words, key=lambda line: line[0])
    facts = "".join(
        f"<dt>{topic}<dd>{'<br>'.join(escaped(text) for _, text in group)}"
        for topic, group in lines
    )
    size = f"{counted(pool.nodes, 'node')} &times; {counted(pool.gpus_per_node, 'card')}"
    name = escaped(pool.name)
    is_drawn = len(inventory.nodes) <= _DRAWN_NODES
    return (
        f'<details id="{name}"{" open" * is_open}><summary><b>{name}</b>'
        f'<span class="quiet">{size}</span></summary><div class="pool"><dl>{facts}</dl>'
        f"<div>{_cards(pool)}</div></div>{_zones(nodes, is_drawn)}</details>"
    )


def _cards(pool: PoolReport) -> str:
    mig, count = pool.mig, pool.gpus_per_node
    if not count:
        return ""
    shared = f" &times;{pool.replicas}" if (pool.replicas or 1) > 1 else ""
    whole = f'<span class="whole">whole card{shared and f", shared{shared}"}</span>'
    if not mig:
        mode = pool.partition_mode
        kinds = Counter({f'<span class="whole">{escaped(mode)}</span>' if mode else whole: count})
    elif mig.placements is None:
        words = "cut on demand" if mig.strategy == "dynamic" else "MIG on, layout unknown"
        kinds = Counter({f'<span class="vacant">{words}</span>': count})
    else:
        cut = mig.placements[: len(mig.placements) - mig.whole_cards]
        kinds = Counter(
            [_slices(card, mig.memory_slices) for card in cut] + [whole] * mig.whole_cards
        )
    rows = "".join(
        f'<div class="card"><span>{cards} &times;</span><div>{drawing}</div></div>'
        for drawing, cards in kinds.items()
    )
    basis = f" &nbsp; MIG {escaped(mig.strategy)}" if mig else ""
    basis += f" {badge(mig.basis)}" if mig and mig.placements is not None else ""
    counting = badge(pool.gpus_per_node_basis)
    return f'<p class="quiet">In each node &nbsp; count {counting}{basis}</p>{rows}'


def _slices(card: list[Instance], memory_slices: int | None) -> str:
    """Instances at their real width and place, with a blank cell for each unused memory slice."""
    if not card:
        return '<span class="vacant">MIG on, no instances</span>'
    vacant = '<span class="vacant"></span>'
    cells, position = [], 0
    places = Counter((each["start"], each["size"] or 1, each["profile"]) for each in card)
    for (start, size, profile), count in places.items():
        gap = min(max((start or 0) - position, 0), 16)
        label = escaped(profile) + (f" &times;{count}" if count > 1 else "")
        cells.append(f'{vacant * gap}<span class="part" style="flex:{int(size)}">{label}</span>')
        position += gap + size
    return "".join(cells) + vacant * ((memory_slices or 7) - position)


def _zones(nodes: list[NodeStatus], is_drawn: bool) -> str:
    zones: dict[str, dict[str, list[NodeStatus]]] = {}
    for node in nodes:
        zones.setdefault(node.zone or "", {}).setdefault(node.nvlink_domain or "", []).append(node)
    rows = []
    for zone, domains in sorted(zones.items()):
        count = sum(map(len, domains.values()))
        if is_drawn:
            groups = "".join(
                f'<div class="domain" title="{escaped(domain)}">{_squares(members)}</div>'
                if domain
                else _squares(members)
                for domain, members in sorted(domains.items())
            )
        else:
            groups = _tally(node for members in domains.values() for node in members)
        boxes = (
            f"<br>{counted(boxed, 'NVLink domain')}"
            if (boxed := len(domains.keys() - {""}))
            else ""
        )
        rows.append(
            f'<div class="zone"><div>{escaped(zone or "no zone")}<div class="quiet">'
            f'{counted(count, "node")}{boxes}</div></div><div class="nodes">{groups}</div></div>'
        )
    return f'<div class="{"dense" if len(nodes) > _FEW_NODES else "roomy"}">{"".join(rows)}</div>'


def _look(node: NodeStatus) -> tuple[str, str]:
    kind, mark, _ = _HEALTH[node.health]
    if kind == "ok" and node.stranded:
        return _STRANDED
    if kind == "ok" and node.free is not None:
        free, total = node.free, node.allocatable or 0
        kind = "f0" if not free else "f3" if free == total else "f1" if free * 2 <= total else "f2"
    return kind, mark


def _squares(nodes: list[NodeStatus]) -> str:
    def square(node: NodeStatus) -> str:
        kind, mark = _look(node)
        free = "" if node.free is None else f", {node.free} of {node.allocatable} free"
        return f'<i class="{kind}" title="{escaped(node.name)}: {node.health}{free}">{mark}</i>'

    return "".join(map(square, nodes))


def _tally(nodes: Iterable[NodeStatus]) -> str:
    looks = sorted(Counter(map(_look, nodes)).items())
    return "".join(
        f'<span><i class="{kind}">{mark}</i> {count:,} &nbsp;</span>'
        for (kind, mark), count in looks
    )
