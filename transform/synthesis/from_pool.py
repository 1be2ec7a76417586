"""From an inferred pool to its description."""

from collections import Counter
from typing import Any

import msgspec

from ghostgpu.transform.cluster.objects import HOSTNAME, INSTANCE_TYPE, ZONE, Node
from ghostgpu.transform.hardware.profiles import resource_suffix
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.keep_list import rules
from ghostgpu.transform.synthesis.description import WHOLE, MigDescription, PoolDescription


def describe(pool: Pool, nodes: list[Node]) -> PoolDescription:
    first = nodes[0]
    common = {
        key: value
        for key, value in first.labels.items()
        if (key == INSTANCE_TYPE or _is_described(key))
        and all(node.labels.get(key) == value for node in nodes)
    }
    is_shared = pool.sharing not in (None, "none")
    return PoolDescription(
        name=pool.name,
        nodes=len(nodes),
        vendor=pool.vendor,
        card=pool.product,
        instance_type=common.pop(INSTANCE_TYPE, None),
        gpus_per_node=pool.gpus_per_node,
        memory_mib=pool.memory_mib,
        compute_capability=pool.compute_capability,
        driver="device-plugin" if not pool.dra else "both" if pool.device_plugin else "dra",
        mig=_describe_mig(pool, first),
        partition_mode=pool.partition_mode,
        sharing=pool.sharing or "unknown",
        replicas=pool.replicas if pool.sharing != "none" else None,
        sharing_renamed=pool.sharing_renamed,
        shared=_shared_only(pool, first) if is_shared else [],
        numa_nodes=len(pool.numa) or None,
        nvlink_domain_size=max(pool.nvlink_domains, default=None),
        architecture=pool.architecture,
        cpu=first.capacity.get("cpu"),
        node_memory=first.capacity.get("memory"),
        zones=list(dict.fromkeys(filter(None, (node.labels.get(ZONE) for node in nodes)))),
        labels=dict(common),
        taints=[t.text for t in first.taints if all(t in node.taints for node in nodes)],
    )


def varying_keys(nodes: list[Node]) -> list[str]:
    """Of the labels and taints that `describe` leaves out because not all the nodes share them."""
    held = Counter(
        pair
        for node in nodes
        for pair in {*node.labels.items(), *((taint.key, taint.text) for taint in node.taints)}
    )
    tainted = {taint.key for node in nodes for taint in node.taints}
    varying = {key for (key, _), count in held.items() if count < len(nodes)}
    return sorted(k for k in varying if k in tainted or k == INSTANCE_TYPE or _is_described(k))


def _is_described(key: str) -> bool:
    """Hardware labels are left to `synth`, so that they follow an edit."""
    is_derived = key in rules("labels.hardware", "labels.topology") or key == HOSTNAME
    is_noise = key.startswith(("nvidia.com/", "feature.node.", "beta.", "kubernetes.io/os"))
    return not is_derived and not is_noise


def _describe_mig(pool: Pool, node: Node) -> MigDescription | None:
    if (mig := pool.mig) is None:
        setting = node.labels.get("nvidia.com/mig.strategy")
        return (
            msgspec.convert({"strategy": setting}, MigDescription)
            if pool.device_plugin and setting in ("single", "mixed")
            else None
        )
    fields: dict[str, Any] = {"strategy": mig.strategy}
    if mig.cards is not None:
        cards = [*mig.cut_cards, *[WHOLE] * mig.whole_cards]
        fields |= {"layout": cards[0]} if cards.count(cards[0]) == len(cards) else {"cards": cards}
    elif mig.strategy != "dynamic":
        fields["layout"] = {} if mig.strategy == "none" else "unknown"
    prefixes = {
        p: "gpu" if mig.strategy == "single" else f"mig-{resource_suffix(p)}" for p in mig.instances
    }
    memory = {
        p: node.labels.get(f"nvidia.com/{prefix}.memory", "") for p, prefix in prefixes.items()
    }
    return MigDescription(
        **fields, instance_memory_mib={p: int(mib) for p, mib in memory.items() if mib.isdecimal()}
    )


def _shared_only(pool: Pool, node: Node) -> list[str]:
    """The resources that are shared, where not all are."""
    if not pool.mig or pool.mig.strategy != "mixed":
        return []
    prefixes = {"gpu": "gpu"} if pool.mig.whole_cards else {}
    prefixes |= {profile: f"mig-{resource_suffix(profile)}" for profile in pool.mig.instances}
    shared = [
        name
        for name, prefix in prefixes.items()
        if node.labels.get(f"nvidia.com/{prefix}.replicas", "1") not in ("0", "1")
    ]
    return shared if len(shared) < len(prefixes) else []
