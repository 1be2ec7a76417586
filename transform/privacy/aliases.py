"""Stand-ins for private values: ordinals that keep equality and order, and reveal nothing else."""

import re
from collections import defaultdict

_UUID = "00000000-0000-0000-0000-{:0>12}"
_SPELLINGS = {
    "node": "node-{}",
    "pool": "pool-{}",
    "key": "redacted.example/key-{}",
    "value": "value-{}",
    "resource": "redacted.example/resource-{}",
    "domain": "domain-{}.redacted.example",
    "class": "class-{}.redacted.example",
    "attribute": "attribute_{}",
    "capacity": "capacity_{}",
    "counter": "counter-{}",
    "device": "device-{}",
    "condition": "Condition{}",
    "expression": "expression-{}",
    "gpu-uuid": f"GPU-{_UUID}",
    "mig-uuid": f"MIG-{_UUID}",
    "clique": f"{_UUID}.0",
    "integer": "{}",
}
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_SHAPED = re.compile(rf"(GPU-{UUID})|(MIG-{UUID})|({UUID}\.\d+)")
_SHAPED_KINDS = ("value", "gpu-uuid", "mig-uuid", "clique")

ALIAS = re.compile(
    r"(?:GPU-|MIG-)?[0-9a-f]{8}-0000-0000-0000-\d{12}(?:\.0)?"
    r"|redacted\.example/(?:key|resource)-\d{4,}"
    r"|(?:domain|class)-\d{4,}\.redacted\.example"
    r"|\b(?:node-|pool-|value-|attribute_|capacity_|counter-|device-|Condition|expression-|number-)\d{4,}"
    r"(?:-copy\d+)?"
)


def is_aliased(text: str) -> bool:
    return ALIAS.search(text) is not None


class Aliases:
    """Used twice over the same data: first to collect the values, then, numbered, to name them."""

    def __init__(self) -> None:
        self.table: dict[str, dict[str, str]] = defaultdict(dict)
        self.kept: set[str] = set()

    def __call__(self, kind: str, real: str) -> str:
        if kind == "value" and (shaped := _SHAPED.fullmatch(real)):
            kind = _SHAPED_KINDS[shaped.lastindex or 0]
        return self.table[kind].setdefault(real, real)

    def number(self) -> None:
        for kind, names in self.table.items():
            width = max(4, len(str(len(names))))
            ordered = sorted(names, key=int if kind == "integer" else str)
            for ordinal, real in enumerate(ordered, 1):
                names[real] = _SPELLINGS[kind].format(str(ordinal).zfill(width))

    def real_names(self) -> dict[str, dict[str, str]]:
        """By kind, from alias to what it stands for."""
        return {
            kind: dict(sorted((alias, real) for real, alias in names.items()))
            for kind, names in sorted(self.table.items())
        }
