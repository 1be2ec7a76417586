"""Fills the templates of `templates/`. Every value is escaped, and made safe to print."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from ghostgpu.render.reports import causes, phrases
from ghostgpu.render.reports.text import alias_line
from ghostgpu.snapshot.errors import printable
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.wording import counted, plural, some


def page(template: str, **values: object) -> str:
    text = _environment().get_template(template).render(values)
    return text.encode("ascii", "xmlcharrefreplace").decode() + "\n"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ghostgpu.render.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["number"] = lambda n: f"{n:,}" if isinstance(n, int) else f"{n:g}"
    helpers = (alias_line, counted, plural, some, grouped_findings)
    environment.globals.update({each.__name__: each for each in helpers})
    environment.globals.update(causes=causes, phrases=phrases)
    return environment


def grouped_findings(findings: list[Finding]) -> Iterator[tuple[Finding, str]]:
    """One of each message, with the places that it concerns."""

    def key(finding: Finding) -> tuple[bool, str, str]:
        return finding.severity != "warning", finding.code, finding.message

    for _, group in groupby(sorted(findings, key=key), key=key):
        alike = list(group)
        yield alike[0], some([place for each in alike if (place := phrases.concerning(each))])
