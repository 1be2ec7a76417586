"""What the pages have in common. A page has no script, and nothing to fetch."""

import html
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import groupby

from ghostgpu.render.reports import phrases
from ghostgpu.render.reports.text import alias_line
from ghostgpu.snapshot.errors import printable
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.wording import some

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def document(title: str, facts: str, parts: list[str], aliases: str | None) -> str:
    style = (files("ghostgpu.render.reports") / "page.css").read_text(encoding="utf-8")
    whole = [
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title}</title><style>{style}</style></head><body>",
        f'<h1>{title}</h1><p class="quiet">{escaped(facts)}</p>',
        *parts,
        *(f'<p class="quiet">{line}</p>' for line in alias_line(aliases)),
        "</body></html>",
    ]
    return "\n".join(whole).encode("ascii", "xmlcharrefreplace").decode() + "\n"


def tiles(figures: dict[str, str]) -> str:
    each = "".join(f"<div><b>{figure}</b>{label}</div>" for label, figure in figures.items())
    return f'<div class="totals">{each}</div>'


def escaped(value: object) -> str:
    return html.escape(printable(value))


def prose(message: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped(message))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> str:
    head = "".join(f"<th>{name}" for name in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    return f'<div class="scroll"><table class="{kind}"><tr>{head}{body}</table></div>'


def badge(word: str) -> str:
    return f'<span class="badge {escaped(word)}">{escaped(word)}</span>'


def findings_list(findings: list[Finding]) -> str:
    if not findings:
        return '<h2 id="findings">Findings</h2><p class="quiet">None.</p>'

    def key(finding: Finding) -> tuple[bool, str, str]:
        return finding.severity != "warning", finding.code, finding.message

    items = []
    for (_, code, message), group in groupby(sorted(findings, key=key), key=key):
        alike = list(group)
        places = some([place for finding in alike if (place := phrases.concerning(finding))])
        items.append(
            f"<li><div>{badge(alike[0].severity)} <code>{escaped(code)}</code></div>"
            f'<div>{prose(message)}<div class="quiet">{escaped(places)}</div></div>'
        )
    return f'<h2 id="findings">Findings</h2><ul class="findings">{"".join(items)}</ul>'
