"""The pool description: what `render` puts in its ConfigMaps, and what `synth` reads."""

import difflib
import io
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from ghostgpu.snapshot.dump_text import MeteredText
from ghostgpu.snapshot.dumps import open_text
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.sources import Source, opened
from ghostgpu.transform.fleet import Pool
from ghostgpu.transform.hardware import resource_suffix
from ghostgpu.transform.keep_list import rules
from ghostgpu.transform.objects import HOSTNAME, INSTANCE_TYPE, ZONE, Node

CONFIG_MAP_KEY = "pool.yaml"
WHOLE = "whole"
_EXAMPLE = "For example:\n  pools:\n  - {card: h100-80gb, nodes: 4, gpus_per_node: 8}"

_Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
_Few = Annotated[int, msgspec.Meta(ge=1, le=64)]
Layout = dict[str, Annotated[int, msgspec.Meta(ge=0, le=64)]] | str


class MigDescription(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    strategy: Literal["mixed", "single", "none", "static", "dynamic"] | None = None
    layout: Layout | None = None
    cards: list[Layout] = []
    instance_memory_mib: dict[str, _Count] = {}


class PoolDescription(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    nodes: _Count | None = None
    vendor: str | None = None
    card: str | int | None = None
    instance_type: str | None = None
    gpus_per_node: Annotated[int, msgspec.Meta(ge=0, le=64)] | None = None
    memory_mib: _Count | None = None
    compute_capability: Annotated[str, msgspec.Meta(pattern=r"^\d{1,2}\.\d$")] | None = None
    driver: Literal["device-plugin", "dra", "both"] = "device-plugin"
    mig: MigDescription | None = None
    partition_mode: str | None = None
    sharing: str = "none"
    replicas: _Count | None = None
    sharing_renamed: bool = False
    shared: list[str] = []
    numa_nodes: _Few | None = None
    nvlink_domain_size: _Count | None = None
    architecture: str | None = None
    cpu: str | int | None = None
    node_memory: str | int | None = None
    zones: list[str | int] = []
    labels: dict[str, str | int | bool | None] = {}
    taints: list[str] = []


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
        cut = mig.cards[: len(mig.cards) - mig.whole_cards]
        cards = [*cut, *[WHOLE] * mig.whole_cards]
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


def read_descriptions(source: Source) -> list[PoolDescription]:
    """From a `pools:` list, a bare list, single pools, or the ConfigMaps that `render` prints."""
    with opened(source) as file:
        entries = list(_entries(open_text(file)[0]))
        if not entries:
            raise GhostgpuError("it describes no pool.", _EXAMPLE)
    return [_typed(entry, number) for number, entry in enumerate(entries, 1)]


def _entries(text: MeteredText) -> Iterator[Any]:
    from ghostgpu.snapshot.dump_yaml import yaml_documents

    for document in yaml_documents(text, _EXAMPLE):
        for value in [*document.items, document.fields]:
            if not isinstance(value, dict):
                yield value
            elif "kind" in value:
                data = value.get("data")
                if isinstance(data, dict) and isinstance(data.get(CONFIG_MAP_KEY), str):
                    yield from _entries(MeteredText(io.StringIO(data[CONFIG_MAP_KEY])))
            elif (
                any(isinstance(item, list) for item in value.values()) and len(value) == 1
            ) or "pools" in value:
                _check_keys(value, ("pools",), "the top level")
                if not isinstance(value["pools"], list):
                    raise GhostgpuError("`pools` is not a list.", _EXAMPLE)
                yield from value["pools"]
            elif value:
                yield value


def _typed(entry: Any, number: int) -> PoolDescription:
    if not isinstance(entry, dict):
        raise GhostgpuError(f"pool {number} is not a mapping of keys to values.", _EXAMPLE)
    name = str(entry.get("name") or f"pool-{number}")
    _check_keys(entry, PoolDescription.__struct_fields__, f'pool "{name}"')
    if isinstance(entry.get("mig"), dict):
        _check_keys(entry["mig"], MigDescription.__struct_fields__, f'`mig` of pool "{name}"')
    given = {key: value for key, value in entry.items() if value is not None}
    try:
        return msgspec.convert(given | {"name": name}, PoolDescription, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        choices = _CHOICES.get(key.rstrip("`").partition("[")[0], _EXAMPLE)
        raise GhostgpuError(f'pool "{name}", key `{key}: {problem}.', choices) from error


_CHOICES = {
    "driver": "Use device-plugin, dra or both.",
    "taints": "Write each as text: [key=value:NoSchedule].",
    "zones": "Write a list: [us-west-2a, us-west-2b].",
    "labels": "Write a mapping: {key: value}.",
    "mig": "Write a mapping: {layout: all-balanced}, or {strategy: single, layout: {1g.10gb: 7}}.",
    "mig.cards": "Write a list: [whole, all-balanced, {1g.10gb: 7}].",
    "mig.strategy": "Use mixed, single or none; with DRA, static or dynamic.",
}


def _check_keys(mapping: dict[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in mapping:
        if key not in known:
            guess = "".join(
                f"Did you mean `{near}`? " for near in difflib.get_close_matches(key, known, 1)
            )
            raise GhostgpuError(
                f"{where} has an unknown key `{key}`.", f"{guess}The keys are {', '.join(known)}."
            )
