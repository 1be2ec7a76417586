"""Turns aliases and twin names back into what they stand for."""

import json
import re

import msgspec

from ghostgpu.snapshot.dumps.opening import Source, opened
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.transform.privacy.aliases import ALIAS, NUMBER_PREFIX


class Translator:
    def __init__(self, source: Source) -> None:
        tables = _read_map(source)
        numbers = tables.pop("integer", {})
        self._real = {a.lower(): real for table in tables.values() for a, real in table.items()}
        self._real |= {NUMBER_PREFIX + alias: real for alias, real in numbers.items()}
        pools = {name.rpartition("-")[0] for name in tables.get("twin-node", ())}
        # Longest first, and whole, so that the pool `a-8gpu-v2` is not read as a node of `a-8gpu`.
        stems = "|".join(map(re.escape, sorted(pools, key=len, reverse=True))) or "(?!)"
        names = rf"(?:{ALIAS.pattern}|(?<![a-z0-9-])(?:{stems})-\d+)(?![a-z0-9])"
        # An answer is prose, where a name that opens a sentence gets a capital.
        self._names = re.compile(names, re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._names.sub(lambda name: self._real.get(name[0].lower(), name[0]), text)


def _read_map(source: Source) -> dict[str, dict[str, str]]:
    with opened(source) as file:
        try:
            tables = msgspec.convert(json.load(file), dict[str, dict[str, str]])
        except (ValueError, msgspec.ValidationError):
            tables = {}
        if "node" not in tables:
            raise GhostgpuError(
                "it is not a map of aliases.", "Give the file that `ghostgpu redact --map` wrote."
            )
    return tables
