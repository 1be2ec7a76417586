"""Users' text, kept inert."""

import re
from collections.abc import Sequence

from ghostgpu.snapshot.errors import printable

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~!#@$]|(?<!\w)_|_(?!\w)|(?<=:)/(?=/)|(?<=www)\.")


def markdown(value: object) -> str:
    return _MARKDOWN.sub(lambda match: f"\\{match[0]}", printable(value))


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
