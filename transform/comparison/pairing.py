"""Which pool of one snapshot is which of another."""

from bisect import bisect_left
from operator import ne

import msgspec

from ghostgpu.transform.inference.pools import Pool

_NEIGHBOURS = 30
_VARYING = ("name", "nodes", "zones", "nvlink_domains", "device_plugin")


def paired(left: list[Pool], right: list[Pool]) -> list[tuple[Pool | None, Pool | None]]:
    """Names can shift between snapshots, so pools of one model pair up by likeness."""
    old, new = list(map(_traits, left)), list(map(_traits, right))
    partners: dict[int, int] = {}
    unpaired = set(range(len(right)))
    # Equal pools are neighbours in sorted order. Once they are paired, so are the like ones.
    for most_differences in (0, len(Pool.__struct_fields__)):
        lefts = sorted((old[i], i) for i in range(len(left)) if i not in partners)
        rights = sorted((new[j], j) for j in unpaired)
        candidates = sorted(
            (sum(map(ne, old[i], new[j])), abs(left[i].nodes - right[j].nodes), i, j)
            for traits, i in lefts
            for place in [bisect_left(rights, (traits, 0))]
            for _, j in rights[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
            if (most_differences or traits == new[j]) and _is_same_model(left[i], right[j])
        )
        for *_, i, j in candidates:
            if i not in partners and j in unpaired:
                partners[i] = j
                unpaired.remove(j)
    return [
        *((pool, right[partners[i]] if i in partners else None) for i, pool in enumerate(left)),
        *((None, right[j]) for j in sorted(unpaired)),
    ]


def _traits(pool: Pool) -> list[str]:
    fields = msgspec.structs.asdict(pool)
    return [repr(value) for name, value in fields.items() if name not in _VARYING]


def _is_same_model(a: Pool, b: Pool) -> bool:
    return a.vendor == b.vendor and (a.product == b.product or None in (a.product, b.product))
