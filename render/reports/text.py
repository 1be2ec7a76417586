"""Users' text, kept inert."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from ghostgpu.snapshot.errors import printable

_WIDTH, _LEAST_WIDTH = 100, 40
_MARKDOWN = re.compile(
    r"(?P<command>`(?:ghostgpu|kubectl|why|snapshot|redact)[-a-z ]*`)"
    r"|[\\`*\[\]<>|&~!#@$]|(?<!\w)_|_(?!\w)|(?<=:)/(?=/)|(?<=www)\."
)


def markdown(value: object) -> str:
    return _MARKDOWN.sub(lambda match: match["command"] or f"\\{match[0]}", printable(value))


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def wrapped(lead: str, text: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        max(shutil.get_terminal_size((_WIDTH, 0)).columns, _LEAST_WIDTH),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )


def pods_named(namespace: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 1:,} like it" if len(names) > 1 else ""
    return f"{namespace}/{names[0]}{more}"


def alias_line(tag: str | None) -> list[str]:
    """`translate` looks for it, to know that it has the right map."""
    return [f"Aliases are from {tag}."] if tag else []
