"""The inventory in words, shared by the table, Markdown and the page."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ghostgpu.transform.hardware.tables import spell_layout
from ghostgpu.transform.inference.inventory import Inventory

Pool = dict[str, Any]

SUMMARY_COLUMNS = ("POOL", "NODES", "CARDS/NODE", "BASIS", "CARDS", "MEMORY")
EVIDENCE_COLUMNS = ("FIGURE", "VALUE", "SOURCE", "NODES", "READ FROM")
_NAMES_SHOWN = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def headline(inventory: Inventory) -> str:
    totals = inventory["totals"]
    bound = "at least " if totals["gpus_is_lower_bound"] else ""
    others = (
        f"; {counted(totals['other_nodes'], 'other node')} left out"
        if totals["other_nodes"]
        else ""
    )
    return (
        f"{counted(totals['nodes'], 'node')} in {counted(totals['pools'], 'pool')}, "
        f"with {bound}{counted(totals['gpus'], 'card')}{others}"
    )


def summary(pool: Pool) -> tuple[str, ...]:
    return (
        pool["name"],
        f"{pool['nodes']:,}",
        str(pool["gpus_per_node"]),
        pool["gpus_per_node_basis"],
        f"{pool['nodes'] * pool['gpus_per_node']:,}",
        f"{pool['memory_mib']} MiB" if pool["memory_mib"] else "-",
    )


def evidence(inventory: Inventory) -> list[tuple[object, ...]]:
    keys = ("figure", "value", "source", "nodes", "detail")
    return [tuple(row[key] for key in keys) for row in inventory["evidence"]]


def shown_pools(inventory: Inventory) -> list[Pool]:
    explained = inventory.get("explained")
    return [pool for pool in inventory["pools"] if explained in (None, pool["name"])]


def some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def concerning(finding: dict[str, Any]) -> str:
    nodes = f"({counted(finding['nodes'], 'node')})" if finding["nodes"] else ""
    return " ".join(filter(None, [finding["pool"], nodes]))


def details(inventory: Inventory, pool: Pool) -> list[tuple[str, str]]:
    """Topics and their lines. A topic may have several."""
    capability = pool["compute_capability"] and f"compute capability {pool['compute_capability']}"
    card = [pool["product"] or f"unknown {pool['vendor']} model", capability, pool["architecture"]]
    lines = [("Card", ", ".join(filter(None, card)))] if pool["gpus_per_node"] else []
    lines += [("Schedulable", _offer(unit, pool)) for unit in pool["units"]]
    if pool["gpus_per_node"] and not pool["units"]:
        lines.append(("Schedulable", "nothing"))
    lines += [("MIG", line) for line in _mig(pool)]
    if pool["partition_mode"]:
        lines.append(("Partitions", pool["partition_mode"]))
    if pool["sharing"] != "none":
        factor = f", {pool['replicas']} per device" if pool["replicas"] else ""
        lines.append(("Sharing", f"{pool['sharing'] or 'of an unknown kind'}{factor}"))
    if pool["nvlink_domains"]:
        lines.append(("NVLink", _groups(pool["nvlink_domains"], "domain", "node")))
    if pool["nvlink_groups"]:
        lines.append(
            ("NVLink", f"in each node, {_groups(pool['nvlink_groups'], 'domain', 'card')}")
        )
    if pool["numa"]:
        spread = (
            f"{counted(cards, 'card')} on NUMA node {node}" for node, cards in pool["numa"].items()
        )
        lines.append(("NUMA", ", ".join(spread)))
    if pool["zones"]:
        lines.append(("Zones", some(pool["zones"])))
    lines += [("Free", _free(unit)) for unit in pool["units"] if unit["free"] is not None]
    lines += [
        ("Odd nodes", f"{odd['difference']}: {some(odd['nodes'])}") for odd in pool["odd_nodes"]
    ]
    if inventory["source"]["real_names"]:
        names = [node["name"] for node in inventory["nodes"] if node["pool"] == pool["name"]]
        lines.append(("Nodes", ", ".join(names)))
    return lines


def _offer(unit: dict[str, Any], pool: Pool) -> str:
    is_potential = pool["mig"] and pool["mig"]["strategy"] == "dynamic"
    of_capacity = f" (of {unit['capacity']:,})" if unit["capacity"] != unit["allocatable"] else ""
    kind = "" if "/" in unit["unit"] else " (DRA, overlapping)" if is_potential else " (DRA)"
    return f"{unit['allocatable']:,}{of_capacity} x {unit['unit']}{kind}"


def _free(unit: dict[str, Any]) -> str:
    spread = ", ".join(
        f"{counted(nodes, 'node')} with {free}" for free, nodes in unit["nodes_by_free"].items()
    )
    return f"{unit['free']:,} of {unit['allocatable']:,} {unit['unit']}: {spread}"


def _groups(sizes: Iterable[int], group: str, member: str) -> str:
    return ", ".join(
        f"{counted(count, group)} of {counted(size, member)}"
        for size, count in Counter(sizes).items()
    )


def _mig(pool: Pool) -> list[str]:
    mig = pool["mig"]
    if not mig:
        return []
    if mig["cards"] is None:
        totals = f"; per node {spell_layout(mig['instances'])}" if mig["instances"] else ""
        return [f"{mig['strategy']}, with no layout to show{totals}"]
    cut = mig["cards"][: len(mig["cards"]) - mig["whole_cards"]]
    kinds = Counter(
        [spell_layout(card) or "empty" for card in cut] + ["whole"] * mig["whole_cards"]
    )
    return [
        f"{mig['strategy']}, layout {mig['basis']}",
        *(f"{counted(count, 'card')}: {kind}" for kind, count in kinds.items()),
    ]
