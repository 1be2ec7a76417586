"""The result of `query`."""

import csv
import io
import json
from typing import Any

from ghostgpu.render.reports import as_json
from ghostgpu.render.reports.text import columns
from ghostgpu.snapshot.errors import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def write(names: list[str], cells: list[list[Any]], format: str) -> str:
    rows = as_json.plain(cells)
    if format == "json":
        keys = [
            f"{name}_{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)
        ]
        return as_json.write([dict(zip(keys, row, strict=True)) for row in rows])
    if format == "table":
        return (
            "\n".join(columns([names, *([_text(cell, "-") for cell in row] for row in rows)]))
            + "\n"
        )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in [names, *rows])
    return text.getvalue()


def _text(cell: Any, null: str) -> str:
    if cell is None:
        return null
    return json.dumps(cell, default=str) if isinstance(cell, dict | list | bool) else str(cell)


def _inert(cell: Any) -> str:
    text = printable(_text(cell, ""))
    return (
        f"'{text}" if isinstance(cell, str) and text.lstrip().startswith(_FORMULA_STARTS) else text
    )
