"""Reads the descriptions that people write, and says what is wrong with them."""

import difflib
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from ghostgpu.snapshot.dumps.opening import Source, opened
from ghostgpu.snapshot.dumps.text import HEAD, MeteredText, decoded
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.transform.synthesis.description import CONFIG_MAP_KEY, MigDescription, PoolDescription

_EXAMPLE = "For example:\n  pools:\n  - {card: h100-80gb, nodes: 4, gpus_per_node: 8}"
_CHOICES = {
    "driver": "Use device-plugin, dra or both.",
    "taints": "Write each as text: [key=value:NoSchedule].",
    "zones": "Write a list: [us-west-2a, us-west-2b].",
    "labels": "Write a mapping: {key: value}.",
    "mig": "Write a mapping: {layout: all-balanced}, or {strategy: single, layout: {1g.10gb: 7}}.",
    "mig.cards": "Write a list: [whole, all-balanced, {1g.10gb: 7}].",
    "mig.strategy": "Use mixed, single or none; with DRA, static or dynamic.",
}


def read_descriptions(source: Source) -> list[PoolDescription]:
    """From a `pools:` list, a bare list, single pools, or the ConfigMaps that `render` prints."""
    with opened(source) as file:
        chunks = iter(partial(decoded(file).read, HEAD), "")
        entries = list(_entries(MeteredText(chunks)))
        if not entries:
            raise GhostgpuError("it describes no pool.", _EXAMPLE)
    return [_typed(entry, number) for number, entry in enumerate(entries, 1)]


def _entries(text: MeteredText) -> Iterator[Any]:
    # Every command imports this module, and only `synth` should pay for PyYAML.
    from ghostgpu.snapshot.dumps.yaml_stream import yaml_documents

    for document in yaml_documents(text, _EXAMPLE):
        for value in [*document.items, document.fields]:
            if not isinstance(value, dict):
                yield value
            elif "kind" in value:
                data = value.get("data")
                if isinstance(data, dict) and isinstance(data.get(CONFIG_MAP_KEY), str):
                    yield from _entries(MeteredText([data[CONFIG_MAP_KEY]]))
            elif "pools" in value or [type(item) for item in value.values()] == [list]:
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


def _check_keys(mapping: dict[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in mapping:
        if key not in known:
            guess = "".join(
                f"Did you mean `{near}`? " for near in difflib.get_close_matches(key, known, 1)
            )
            raise GhostgpuError(
                f"{where} has an unknown key `{key}`.", f"{guess}The keys are {', '.join(known)}."
            )
