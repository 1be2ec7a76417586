"""What `inspect` reports, as plain data that every format shares."""

from collections import Counter
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.transform.fleet import Fleet

Inventory = dict[str, Any]


def inventory(fleet: Fleet, *, real_names: bool = False, explain: str | None = None) -> Inventory:
    database, names = fleet.database, fleet.node_names(real=real_names)
    pools = {
        pool.name: msgspec.to_builtins(pool) | {"units": [], "odd_nodes": []}
        for pool in fleet.pools
    }
    if explain is not None and explain not in pools:
        raise GhostgpuError(f'there is no pool "{explain}".', f"The pools are {', '.join(pools)}.")
    units: Counter[str] = Counter()
    for row in database.rows("pool_units"):
        units[row["unit"]] += row["allocatable"]
        pools[row.pop("pool")]["units"].append(row)
    for row in database.rows("odd_nodes"):
        row["nodes"] = [names[node] for node in row["nodes"]]
        pools[row.pop("pool")]["odd_nodes"].append(row)
    metadata = fleet.cluster.metadata
    report: Inventory = {
        "source": {
            "captured_at": metadata.captured_at,
            "server_version": metadata.server_version,
            "usage": metadata.usage,
            "real_names": real_names,
        },
        "totals": {
            "pools": len(pools),
            "nodes": sum(pool.nodes for pool in fleet.pools),
            "other_nodes": len(fleet.cluster.nodes) - len(names),
            "gpus": sum(pool.nodes * pool.gpus_per_node for pool in fleet.pools),
            "gpus_is_lower_bound": any(p.gpus_per_node_basis == "at-least" for p in fleet.pools),
            "units": dict(sorted(units.items())),
        },
        "pools": list(pools.values()),
        "nodes": [{"name": names[row.pop("node")], **row} for row in database.rows("node_status")],
        "findings": msgspec.to_builtins(fleet.findings),
    }
    if explain is not None:
        report["explained"] = explain
        report["evidence"] = [
            row for row in database.rows("explanations") if row["pool"] == explain
        ]
    return report
