"""The one YAML writer.

kubectl reads `y`, `08` and `1e3` as booleans and numbers, so text is left bare only when it plainly
cannot be anything else. A fleet repeats the same few thousand lines, so each is spelled once.
"""

import re
from functools import cache, lru_cache
from itertools import compress, repeat
from operator import ne
from typing import Any

import msgspec

from ghostgpu.snapshot.memo import cache_by
from ghostgpu.transform.cluster.objects import Attribute, Capacity, Device, without_attributes

_BARE = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")
_KEYWORDS = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null"])
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')
_BLOCK_TEXT = re.compile(r"[!-~](?:[ -~]*[!-~])?\n(?:[ -~]*[!-~]\n)*")
# Numbers are not among these because 1, 1.0 and True are one key to a cache, but three spellings.
_REPEATED = frozenset([str, Attribute, Capacity])


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in '"\\':
        return f"\\{character}"
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


def _text(text: str) -> str:
    if _BARE.fullmatch(text) and text.lower() not in _KEYWORDS:
        return text
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


_key = lru_cache(4096)(_text)


def _inline(value: Any) -> str:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return f"{{{', '.join([f'{_key(key)}: {_inline(item)}' for key, item in value.items()])}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, float):
        return f"{value:f}"
    return "null" if value is None else str(value).lower()


@cache
def _defaults(struct: type[msgspec.Struct]) -> tuple[object, ...]:
    return tuple(
        field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        for field in msgspec.structs.fields(struct)
    )


def _fields(struct: msgspec.Struct) -> dict[str, Any]:
    """Those that differ from their defaults."""
    values = msgspec.structs.astuple(struct)
    is_set = map(ne, values, _defaults(type(struct)))
    return dict(compress(zip(struct.__struct_encode_fields__, values, strict=True), is_set))


def _line(indent: str, key: str, value: Any) -> str:
    start = f"{indent}{_key(key)}:"
    if isinstance(value, str) and "\n" in value and _BLOCK_TEXT.fullmatch(value):
        return f"{start} |\n" + "".join(f"{indent}  {line}\n" for line in value.splitlines())
    return f"{start} {_inline(value)}\n"


class YamlWriter:
    """Mappings and lists are written as blocks; tuples and frozen structs on one line."""

    def __init__(self) -> None:
        self._line = cache(_line)
        self._around = cache_by(
            msgspec.json.encode,
            lambda given: [self._item(each, given[0]).partition("\n") for each in given[1]],
        )

    def write(self, document: Any) -> str:
        return self._block(document, "") or f"{_inline(document)}\n"

    def _block(self, value: Any, indent: str) -> str:
        """Empty for a value that is written on one line."""
        if type(value) is list:
            if value and all(
                type(item) is Device and item.name and "\n" not in item.name for item in value
            ):
                return self._devices(value, indent)
            return "".join([self._item(item, indent) for item in value])
        if type(value) is not dict:
            if not isinstance(value, msgspec.Struct) or value.__struct_config__.frozen:
                return ""
            value = _fields(value)
        elif _REPEATED.issuperset(map(type, value.values())):
            return "".join(map(self._line, repeat(indent), value, value.values()))
        lines, deeper = [], f"{indent}  "
        for key, item in value.items():
            if type(item) is str:
                lines.append(self._line(indent, key, item))
            elif block := self._block(item, indent if type(item) is list else deeper):
                lines.append(f"{indent}{_key(key)}:\n{block}")
            else:
                lines.append(f"{indent}{_key(key)}: {_inline(item)}\n")
        return "".join(lines)

    def _devices(self, devices: list[Device], indent: str) -> str:
        """The lines around their attributes are spelled once for all like nodes."""

        def spelled(attributes: dict[str, Attribute]) -> str:
            lines = "".join(
                map(self._line, repeat(f"{indent}    "), attributes, attributes.values())
            )
            return f"\n{indent}  attributes:\n{lines}" if lines else "\n"

        middles = map(cache_by(id, spelled), (device.attributes for device in devices))
        parts = zip(self._around((indent, without_attributes(devices))), middles, strict=True)
        return "".join([name + middle + rest for (name, _, rest), middle in parts])

    def _item(self, item: Any, indent: str) -> str:
        block = self._block(item, f"{indent}  ")
        return f"{indent}- {block[len(indent) + 2 :]}" if block else f"{indent}- {_inline(item)}\n"
