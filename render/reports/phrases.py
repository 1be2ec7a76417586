"""The inventory in words, shared by the table, Markdown and the page."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ghostgpu.render.reports.text import pods_named
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.model.phrases import spelled
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER
from ghostgpu.snapshot.wording import counted, some
from ghostgpu.transform.hardware.profiles import spell_layout
from ghostgpu.transform.inference.inventory import (
    Inventory,
    OddNodes,
    PendingPods,
    PoolReport,
    Unit,
)
from ghostgpu.transform.inference.traits import card_layouts, sharing

SUMMARY_COLUMNS = ("POOL", "NODES", "CARDS/NODE", "BASIS", "CARDS", "MEMORY")
PENDING_COLUMNS = ("PODS", "EACH ASKS FOR", "THE SOURCE SAID")
STRANDED_TITLE = "Free, but stranded"
STRANDED_COLUMNS = ("POOL", "UNITS", "NODES", "WHY")
EVIDENCE_COLUMNS = ("FIGURE", "VALUE", "SOURCE", "NODES", "READ FROM")


def headline(inventory: Inventory) -> str:
    totals = inventory.totals
    bound = "at least " if totals.gpus_is_lower_bound else ""
    others = f"; {counted(totals.other_nodes, 'other node')} left out" if totals.other_nodes else ""
    if unknown := sum(pool.nodes for pool in inventory.pools if pool.unknown_devices):
        others = f"; {unknown:,} of the nodes with only unknown devices{others}"
    return (
        f"{counted(totals.nodes, 'node')} in {counted(totals.pools, 'pool')}, "
        f"with {bound}{counted(totals.gpus, 'card')}{others}"
    )


def summary(pool: PoolReport) -> tuple[str, ...]:
    return (
        pool.name,
        f"{pool.nodes:,}",
        str(pool.gpus_per_node),
        "unknown" if pool.unknown_devices else pool.gpus_per_node_basis,
        f"{pool.nodes * pool.gpus_per_node:,}",
        f"{pool.memory_mib} MiB" if pool.memory_mib else "-",
    )


def _odd(odd: OddNodes) -> str:
    return f"{odd.difference}: {some(odd.nodes)}"


def attention(inventory: Inventory) -> list[str]:
    """Nodes that are unwell, then warnings."""
    pools = inventory.shown_pools
    lines = [_odd(odd) for pool in pools for odd in pool.odd_nodes if odd.needs_attention]
    codes = sorted({each.code for each in inventory.findings if each.severity == "warning"})
    return lines + ([f"warnings, which the findings explain: {', '.join(codes)}"] if codes else [])


def stranded(inventory: Inventory) -> list[tuple[str, ...]]:
    return [
        (each.pool, f"{each.count:,} {each.unit}", f"{len(each.nodes):,}", each.reason)
        for each in inventory.stranded
    ]


def pending_title(groups: list[PendingPods]) -> str:
    return counted(sum(len(group.names) for group in groups), "Pending pod")


def pending(group: PendingPods) -> tuple[str, str, str]:
    asks = [f"{quantity} {name}" for name, quantity in group.requests.items()]
    if group.claims:
        asks.append(counted(group.claims, "claim"))
    if group.priority:
        asks.append(f"priority {group.priority:,}")
    why = "waits at a scheduling gate" if group.state == "gated" else spelled(group.reasons)
    if group.nominated_node:
        why = f"preempting on {group.nominated_node}; {why}"
    if group.scheduler != DEFAULT_SCHEDULER:
        why = f"for {group.scheduler}; {why or 'no verdict yet'}"
    who = pods_named(group.namespace, group.names)
    return who, ", ".join(asks) or "nothing", why or "no verdict yet"


def evidence(inventory: Inventory) -> list[tuple[object, ...]]:
    rows = inventory.evidence or ()
    return [(row.figure, row.value, row.source, row.nodes, row.detail) for row in rows]


def concerning(finding: Finding) -> str:
    nodes = f"({counted(finding.nodes, 'node')})" if finding.nodes else ""
    return " ".join(filter(None, [finding.pool, nodes]))


def details(inventory: Inventory, pool: PoolReport) -> list[tuple[str, str]]:
    """Topics and their lines. A topic may have several."""
    topics: dict[str, Iterable[str | None]] = {
        "Set apart by": [pool.distinction],
        "Card": [_card(pool)],
        "Unknown": [some(pool.unknown_devices)],
        "Schedulable": _offers(pool),
        "MIG": _mig(pool),
        "Partitions": [pool.partition_mode],
        "Sharing": ([sharing(pool)] if pool.sharing != "none" else []),
        "NVLink": _nvlink(pool),
        "NUMA": [_numa(pool)],
        "Zones": [some(pool.zones)],
        "Free": map(_free, pool.units),
        "Odd nodes": (_odd(each) for each in pool.odd_nodes if not each.needs_attention),
        "Nodes": [_node_names(inventory, pool)],
    }
    return [(topic, line) for topic, lines in topics.items() for line in lines if line]


def _card(pool: PoolReport) -> str | None:
    capability = pool.compute_capability and f"compute capability {pool.compute_capability}"
    parts = [pool.product or f"unknown {pool.vendor} model", capability, pool.architecture]
    return ", ".join(filter(None, parts)) if pool.gpus_per_node else None


def _offers(pool: PoolReport) -> Iterator[str]:
    for unit in pool.units:
        of_capacity = f" (of {unit.capacity:,})" if unit.capacity != unit.allocatable else ""
        way = " (DRA, overlapping)" if pool.is_dynamic_mig else " (DRA)"
        yield f"{unit.allocatable:,}{of_capacity} x {unit.unit}{way if unit.is_dra else ''}"
    if pool.gpus_per_node and not pool.units:
        yield "nothing"


def _mig(pool: PoolReport) -> Iterator[str]:
    if (mig := pool.mig) is None:
        return
    if mig.cards is None:
        totals = f"; per node {spell_layout(mig.instances)}" if mig.instances else ""
        yield f"{mig.strategy}, with no layout to show{totals}"
        return
    yield f"{mig.strategy}, layout {mig.basis}"
    for layout, count in card_layouts(pool).items():
        yield f"{counted(count, 'card')}: {layout}"


def _nvlink(pool: PoolReport) -> Iterator[str]:
    if pool.nvlink_domains:
        yield _domains(pool.nvlink_domains, "node")
    if pool.nvlink_groups:
        yield f"in each node, {_domains(pool.nvlink_groups, 'card')}"


def _domains(sizes: Iterable[int], member: str) -> str:
    return ", ".join(
        f"{counted(count, 'domain')} of {counted(size, member)}"
        for size, count in Counter(sizes).items()
    )


def _numa(pool: PoolReport) -> str:
    return ", ".join(f"{counted(n, 'card')} on NUMA node {node}" for node, n in pool.numa.items())


def _free(unit: Unit) -> str | None:
    if unit.free is None or unit.nodes_by_free is None:
        return None
    spread = (f"{counted(nodes, 'node')} with {free}" for free, nodes in unit.nodes_by_free.items())
    stranded = f"; {unit.stranded:,} of them stranded" if unit.stranded else ""
    return f"{unit.free:,} of {unit.allocatable:,} {unit.unit}: {', '.join(spread)}{stranded}"


def _node_names(inventory: Inventory, pool: PoolReport) -> str | None:
    if not inventory.source.real_names:
        return None
    return ", ".join(node.name for node in inventory.nodes if node.pool == pool.name)


QUEUE_COLUMNS = ("QUEUE", "PARENT", "OF", "USED", "QUOTA", "MOST", "WAITING")


def queues(inventory: Inventory) -> list[tuple[str, ...]]:
    """Of cards only."""

    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:,g}"

    return [
        (
            each.name + (" (inactive)" if each.state != "active" else ""),
            each.parent or "-",
            " ".join(filter(None, [each.flavor, each.resource])),
            *map(number, (each.used, each.quota, each.most, each.waiting)),
        )
        for each in inventory.queues or ()
        if "/" in each.resource or each.resource == "gpu"
    ]
