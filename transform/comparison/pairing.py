"""Which pool of one snapshot is which of another."""

from typing import Any

import msgspec

from ghostgpu.transform.inference.pools import Pool


def paired(left: list[Pool], right: list[Pool]) -> list[tuple[Pool | None, Pool | None]]:
    """Names can shift between snapshots, so pools of one model pair up by likeness."""

    def traits(pool: Pool) -> list[Any]:
        fields = msgspec.structs.asdict(pool)
        for varying in ("name", "nodes", "zones", "nvlink_domains", "device_plugin"):
            del fields[varying]
        return list(fields.values())

    old, new = list(map(traits, left)), list(map(traits, right))
    candidates = sorted(
        (sum(x != y for x, y in zip(old[i], new[j], strict=True)), abs(a.nodes - b.nodes), i, j)
        for i, a in enumerate(left)
        for j, b in enumerate(right)
        if a.vendor == b.vendor and (a.product == b.product or None in (a.product, b.product))
    )
    partners: dict[int, int] = {}
    unpaired = set(range(len(right)))
    for *_, i, j in candidates:
        if i not in partners and j in unpaired:
            partners[i] = j
            unpaired.remove(j)
    return [
        *((pool, right[partners[i]] if i in partners else None) for i, pool in enumerate(left)),
        *((None, right[j]) for j in sorted(unpaired)),
    ]
