"""The strings of a redacted file, with those that a reviewer must read first."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.privacy.aliases import alias_pattern, is_whole_alias

_VALUES = "Values that were kept: read these"
_NAMES = "Names of labels, resources and attributes that were kept: read these"
_MIXED = "Texts around aliases"
_NUMBERS = "Numbers and quantities"
_FIELDS = "Names of fields"
_ALIASES = "Aliases, which hide the rest"
_ORDER = _VALUES, _NAMES, _MIXED, _NUMBERS, _FIELDS, _ALIASES
# The fields whose own keys are data.
_MAPS = ("labels", "annotations", "attributes", "capacity", "allocatable", "matchLabels")


def grouped_strings(snapshot: Snapshot) -> dict[str, list[str]]:
    found = set(_strings(msgspec.to_builtins(snapshot.metadata)))
    for row in snapshot.rows:
        found.update(_strings(list(row[:3])), _strings(msgspec.json.decode(row.object)))
    groups: dict[str, list[str]] = {title: [] for title in _ORDER}
    titles: dict[str, str] = {}
    for text, role in sorted(found, key=lambda pair: _ORDER.index(pair[1])):
        titles.setdefault(text, _title(text, role))
    for text in sorted(filter(None, titles)):
        groups[titles[text]].append(text)
    return {title: texts for title, texts in groups.items() if texts}


def _title(text: str, role: str) -> str:
    if all(map(is_whole_alias, text.split("/"))) or is_whole_alias(text):
        return _ALIASES
    if alias_pattern().search(text):
        return _MIXED
    return role if parse_quantity(text) is None else _NUMBERS


def _strings(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield value, _VALUES
    elif isinstance(value, dict):
        for key, item in value.items():
            is_field = field not in _MAPS and key.replace("_", "").isalnum()
            yield key, _FIELDS if is_field else _NAMES
            yield from _strings(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
