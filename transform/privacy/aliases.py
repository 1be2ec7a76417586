"""Stand-ins for private values: ordinals that keep equality and order, and reveal nothing else.

A `Survey` learns which values need one. Numbering it gives `Aliases`, which know no other value.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import MappingProxyType

from ghostgpu.transform.privacy.guard import unredactable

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
    "integer": f"{NUMBER_PREFIX}{{}}",
}
_SPELLINGS = _NAMES | {kind: spelling for kind, (spelling, _) in _IDENTIFIERS.items()}
_LEAST_WIDTH = 4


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


def _kind_of(kind: str, real: str) -> str:
    """A UUID gets an alias that is one too, because some readers parse it."""
    found = _IDENTIFIER.fullmatch(real) if kind == "value" else None
    return list(_IDENTIFIERS)[found.lastindex - 1] if found and found.lastindex else kind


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

    def real_names(self) -> dict[str, dict[str, str]]:
        """By kind, from alias to what it stands for."""
        return {
            kind: dict(sorted((a.removeprefix(NUMBER_PREFIX), real) for real, a in names.items()))
            for kind, names in sorted(self.table.items())
        }


class Survey:
    """With `is_redacted`, the input's own aliases are final, and new ones count on from them."""

    def __init__(self, known: Aliases, *, is_redacted: bool) -> None:
        self._known = known
        self._is_redacted = is_redacted
        self._found: dict[str, set[str]] = defaultdict(set)

    def __call__(self, kind: str, real: str) -> str:
        kind = _kind_of(kind, real)
        self._found[kind].add(real)
        return _SPELLINGS[kind].format("0" * _LEAST_WIDTH)

    def numbered(self) -> Aliases:
        table = {kind: dict(names) for kind, names in self._known.table.items()}
        for kind, reals in self._found.items():
            final = filter(_WHOLE_ALIAS.fullmatch, reals if self._is_redacted else ())
            table.setdefault(kind, {}).update((alias, alias) for alias in final)
        last = _last_ordinals(table)
        for kind, reals in self._found.items():
            fresh = sorted(reals - table[kind].keys(), key=int if kind == "integer" else str)
            width = max(_LEAST_WIDTH, len(str(last[kind] + len(fresh))))
            for ordinal, real in enumerate(fresh, last[kind] + 1):
                table[kind][real] = _SPELLINGS[kind].format(str(ordinal).zfill(width))
        return Aliases(table)


def _last_ordinals(table: Mapping[str, Mapping[str, str]]) -> dict[str, int]:
    kinds, last = list(_SPELLINGS), dict.fromkeys(_SPELLINGS, 0)
    for names in table.values():
        for found in map(_WHOLE_ALIAS.fullmatch, names.values()):
            if found and found.lastindex:
                kind = kinds[found.lastindex - 1]
                last[kind] = max(last[kind], int(found[found.lastindex]))
    return last
