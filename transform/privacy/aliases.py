"""Stand-ins for private values: ordinals that keep equality and order, and reveal nothing else.

A `Survey` learns which values need one. Numbering it gives `Aliases`, which know no other value.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import MappingProxyType

from ghostgpu.snapshot.errors import unredactable

Alias = Callable[[str, str], str]
"""From a kind and a real value to its alias."""

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
NUMBER_PREFIX = "number-"

_ZEROS = "00000000-0000-0000-0000-"
_IDENTIFIERS = {
    "gpu-uuid": (f"GPU-{_ZEROS}{{:0>12}}", rf"GPU-{UUID}"),
    "mig-uuid": (f"MIG-{_ZEROS}{{:0>12}}", rf"MIG-{UUID}"),
    "clique": (f"{_ZEROS}{{:0>12}}.0", rf"{UUID}\.\d+"),
}
_NAMES = {
    "node": "node-{}",
    "pool": "pool-{}",
    "key": "redacted.example/key-{}",
    "health": "redacted.example/unhealthy-{}",
    "value": "value-{}",
    "resource": "redacted.example/resource-{}",
    "companion": "redacted.example/resource-aux-{}",
    "domain": "domain-{}.redacted.example",
    "class": "class-{}.redacted.example",
    "attribute": "attribute_{}",
    "capacity": "capacity_{}",
    "counter": "counter-{}",
    "device": "device-{}",
    "condition": "Condition{}",
    "expression": "expression-{}",
    "namespace": "namespace-{}",
    "pod": "pod-{}",
    "controller": "controller-{}",
    "claim": "claim-{}",
    "template": "template-{}",
    "request": "request-{}",
    "priority": "priority-{}",
    "budget": "budget-{}",
    "scheduler": "scheduler-{}",
    "gate": "redacted.example/gate-{}",
    "address": "2001:db8::{}",
    "integer": f"{NUMBER_PREFIX}{{}}",
}
_SPELLINGS = _NAMES | {kind: spelling for kind, (spelling, _) in _IDENTIFIERS.items()}
_KINDS, _IDENTIFIER_KINDS = list(_SPELLINGS), list(_IDENTIFIERS)
_LEAST_WIDTH = 4
_UNNUMBERED = {kind: spelling.format("0" * _LEAST_WIDTH) for kind, spelling in _SPELLINGS.items()}


def _pattern(spelling: str, ordinal: str) -> str:
    before, after = re.split(r"\{.*\}", spelling)
    return re.escape(before) + ordinal + re.escape(after)


_IDENTIFIER = re.compile("|".join(f"({pattern})" for _, pattern in _IDENTIFIERS.values()))
# No file holds ten million names of a kind, so a longer number is somebody's data.
_WHOLE_ALIAS = re.compile(
    "|".join(
        _pattern(spelling, r"(\d{4,7})" if kind in _NAMES else r"00000(\d{7})")
        for kind, spelling in _SPELLINGS.items()
    ),
    re.ASCII,
)
# Within any text, and with what scaling makes of an alias.
ALIAS = re.compile(
    r"(?:GPU-|MIG-)?[0-9a-f]{8}-0000-0000-0000-\d{12}(?:\.0)?|\b(?:"
    + "|".join(_pattern(spelling, r"\d{4,}") for spelling in _NAMES.values())
    + r")(?:-copy\d+)?"
)


def is_aliased(text: str) -> bool:
    return ALIAS.search(text) is not None


def is_whole_alias(text: str) -> bool:
    return _WHOLE_ALIAS.fullmatch(text) is not None


def _kind_of(kind: str, real: str) -> str:
    """A UUID gets an alias that is one too, because some readers parse it."""
    found = _IDENTIFIER.fullmatch(real) if kind == "value" else None
    return _IDENTIFIER_KINDS[found.lastindex - 1] if found and found.lastindex else kind


class Aliases:
    """By kind, from each real value to its alias. An alias that is final stands for itself."""

    def __init__(self, table: Mapping[str, Mapping[str, str]] = MappingProxyType({})) -> None:
        self.table = MappingProxyType(
            {kind: MappingProxyType(dict(names)) for kind, names in table.items()}
        )

    def __call__(self, kind: str, real: str) -> str:
        try:
            return self.table[_kind_of(kind, real)][real]
        except KeyError:
            # Without its cause, which holds the value.
            raise unredactable(f"a {kind} name was missed by the survey") from None

    def of_kind(self, kind: str) -> Mapping[str, str]:
        return self.table.get(kind) or {}

    def real_names(self) -> dict[str, dict[str, str]]:
        """By kind, from alias to what it stands for."""
        return {
            kind: dict(sorted((a.removeprefix(NUMBER_PREFIX), real) for real, a in names.items()))
            for kind, names in sorted(self.table.items())
        }


class Survey:
    """With `is_redacted`, the input's own aliases are final, and new ones count on from them."""

    def __init__(self, *, is_redacted: bool) -> None:
        self._is_redacted = is_redacted
        self._found: dict[str, set[str]] = defaultdict(set)
        self._table: dict[str, dict[str, str]] = defaultdict(dict)
        self._last: dict[str, int] = defaultdict(int)

    def __call__(self, kind: str, real: str) -> str:
        kind = _kind_of(kind, real)
        self._found[kind].add(real)
        return _UNNUMBERED[kind]

    def number(self) -> None:
        """Number what has been found so far. Whatever is found later gets later numbers."""
        for kind, reals in self._found.items() if self._is_redacted else ():
            for final in filter(None, map(_WHOLE_ALIAS.fullmatch, reals)):
                self._table[kind][final[0]] = final[0]
                group = final.lastindex or 0
                spelled_as = _KINDS[group - 1]
                self._last[spelled_as] = max(self._last[spelled_as], int(final[group]))
        for kind, reals in self._found.items():
            names, first = self._table[kind], self._last[kind] + 1
            fresh = sorted(reals - names.keys(), key=int if kind == "integer" else None)
            self._last[kind] += len(fresh)
            width = max(_LEAST_WIDTH, len(str(self._last[kind])))
            for ordinal, real in enumerate(fresh, first):
                names[real] = _SPELLINGS[kind].format(str(ordinal).zfill(width))
        self._found.clear()

    def frozen(self) -> Aliases:
        self.number()
        return Aliases(self._table)
