"""A pool's traits in words, and which of them tell it from its namesakes."""

import re
from collections import Counter, defaultdict

from ghostgpu.transform.hardware.profiles import spell_layout
from ghostgpu.transform.inference.pools import Pool


def card_layouts(pool: Pool) -> Counter[str]:
    """How many cards of a node are cut in each way. Empty where that is unknown."""
    if not pool.mig or pool.mig.cards is None:
        return Counter()
    cut = [spell_layout(card) or "empty" for card in pool.mig.cut_cards]
    return Counter(cut + ["whole"] * pool.mig.whole_cards)


def mig_layout(pool: Pool) -> str:
    if not pool.mig:
        return "off"
    by_card = ", ".join(f"{count} x ({each})" for each, count in card_layouts(pool).items())
    return by_card or spell_layout(pool.mig.instances) or pool.mig.strategy


def sharing(pool: Pool) -> str:
    factor = f", {pool.replicas} per device" if pool.replicas and pool.sharing != "none" else ""
    return f"{pool.sharing or 'of an unknown kind'}{factor}"


def _traits(pool: Pool) -> dict[str, object]:
    return {
        "product": pool.product,
        "vendor": pool.vendor,
        "architecture": pool.architecture,
        "memory": pool.memory_mib and f"{pool.memory_mib} MiB",
        "compute capability": pool.compute_capability,
        "offered by": "DRA" if pool.dra else "device plugin",
        "devices": ", ".join(pool.unknown_devices),
        "MIG": mig_layout(pool),
        "MIG strategy": pool.mig and pool.mig.strategy,
        "partitions": pool.partition_mode,
        "sharing": sharing(pool) + (", renamed" if pool.sharing_renamed else ""),
        "card count": pool.gpus_per_node_basis,
        "cards by NUMA node": " + ".join(map(str, pool.numa.values())),
        "cards by NVLink domain": " + ".join(map(str, pool.nvlink_groups)),
    }


def distinctions(pools: list[Pool]) -> dict[str, str]:
    """By name, for pools that differ from another only by a suffix such as -v2."""
    namesakes: dict[str, dict[str, dict[str, object]]] = defaultdict(dict)
    for pool in pools:
        namesakes[re.sub(r"-v\d+$", "", pool.name)][pool.name] = _traits(pool)
    told = {}
    for family in (each for each in namesakes.values() if len(each) > 1):
        first = next(iter(family.values()))
        differing = [key for key in first if any(t[key] != first[key] for t in family.values())]
        for name, traits in family.items():
            parts = [f"{key} {traits[key] or 'unknown'}" for key in differing]
            told[name] = "; ".join(parts) or "the wiring or models of its devices"
    return told
