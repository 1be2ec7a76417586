"""The one YAML writer.

kubectl reads `y`, `08` and `1e3` as booleans and numbers, so text is left bare only when it plainly
cannot be anything else. A fleet repeats the same few thousand lines, so each is spelled once.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import msgspec

_BARE = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")
_KEYWORDS = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null"])
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')
_BLOCK_TEXT = re.compile(r"[!-~](?:[ -~]*[!-~])?\n(?:[ -~]*[!-~]\n)*")
_CACHED_LINES = 1 << 16


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in '"\\':
        return f"\\{character}"
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


def _inline(value: Any) -> str:
    if isinstance(value, str):
        is_bare = _BARE.fullmatch(value) and value.lower() not in _KEYWORDS
        return value if is_bare else f'"{_NEEDS_ESCAPE.sub(_escape, value)}"'
    if isinstance(value, msgspec.Struct):
        value = _fields(value)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_inline(key)}: {_inline(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, float):
        return f"{value:f}"
    return "null" if value is None else str(value).lower()


@lru_cache
def _declared(shape: type[msgspec.Struct]) -> list[tuple[str, str, Any]]:
    return [
        (
            field.name,
            field.encode_name,
            field.default
            if field.default_factory is msgspec.NODEFAULT
            else field.default_factory(),
        )
        for field in msgspec.structs.fields(shape)
    ]


def _fields(struct: msgspec.Struct) -> dict[str, Any]:
    return {
        key: value
        for name, key, default in _declared(type(struct))
        if (value := getattr(struct, name)) != default
    }


def _is_block(value: Any) -> bool:
    if isinstance(value, msgspec.Struct):
        return not value.__struct_config__.frozen and bool(_fields(value))
    return isinstance(value, dict | list) and bool(value)


def _line(indent: str, pair: tuple[str, Any]) -> str:
    key, value = pair
    if isinstance(value, str) and "\n" in value and _BLOCK_TEXT.fullmatch(value):
        body = "".join(f"{indent}  {line}\n" for line in value.splitlines())
        return f"{indent}{_inline(key)}: |\n{body}"
    return f"{indent}{_inline(key)}: {_inline(value)}\n"


def _cacheable_line(indent: str, pair: tuple[str, Any]) -> str:
    # 1, 1.0 and True are one key to a cache, but three spellings.
    if not isinstance(pair[1], str | msgspec.Struct):
        raise TypeError
    return _line(indent, pair)


class YamlWriter:
    """Mappings and lists are written as blocks; tuples and frozen structs on one line."""

    def __init__(self) -> None:
        self._lines: dict[str, Callable[[tuple[str, Any]], str]] = {}

    def write(self, document: Any) -> str:
        return self._block(document, "") if _is_block(document) else f"{_inline(document)}\n"

    def _block(self, value: Any, indent: str) -> str:
        if isinstance(value, list):
            return "".join([self._item(item, indent) for item in value])
        mapping = value if isinstance(value, dict) else _fields(value)
        if indent not in self._lines:
            self._lines[indent] = lru_cache(_CACHED_LINES)(partial(_cacheable_line, indent))
        try:
            return "".join(map(self._lines[indent], mapping.items()))
        except TypeError:
            return "".join([self._entry(pair, indent) for pair in mapping.items()])

    def _entry(self, pair: tuple[str, Any], indent: str) -> str:
        key, value = pair
        if isinstance(value, str):
            return self._lines[indent](pair)
        if not _is_block(value):
            return _line(indent, pair)
        deeper = indent if isinstance(value, list) else f"{indent}  "
        return f"{indent}{_inline(key)}:\n{self._block(value, deeper)}"

    def _item(self, item: Any, indent: str) -> str:
        if not _is_block(item):
            return f"{indent}- {_inline(item)}\n"
        return f"{indent}- {self._block(item, f'{indent}  ')[len(indent) + 2 :]}"
