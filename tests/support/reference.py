"""Writes the parts of the manual that come from the code: commands and causes."""

from pathlib import Path

import click

from ghostgpu.cli import main
from ghostgpu.transform.causes.rules import RULES

INTRODUCTION = """\
# Commands

`make docs` writes this page from `--help`.

- `FILE` is a snapshot or [any other form that ghostgpu reads](data.md#what-can-be-read).
  `-` is standard input.
- Data goes to stdout and all else to stderr.
- The exit code is 0 with or without findings, 1 on failure and 2 on misuse. `diff` has its own.
- A failure leaves no partial file and no partial manifest.
- The same input gives the same bytes, whatever the order of its objects.
"""


def reference():
    parent = click.Context(main, info_name="ghostgpu", terminal_width=100, **main.context_settings)
    sections = [
        f"\n## {name}\n\n```text\n{command.get_help(click.Context(command, parent, name))}\n```\n"
        for name, command in main.commands.items()
    ]
    return INTRODUCTION + "".join(sections)


GATES = {
    "admission": "Before a pod is created",
    "queue": "In a queue",
    "scheduler": "At the scheduler",
    "node": "On the node",
}
MARK = "<!-- `make docs` writes the tables from the rules. -->"


def cause_tables():
    lines = []
    for gate, title in GATES.items():
        lines += ["", f"### {title}", "", "| Code | What shows it | What to do |", "|---|---|---|"]
        lines += (
            f"| `{each.code}` | {' '.join(each.check.__doc__.split())} | {each.advice} |"
            for each in RULES
            if each.gate == gate
        )
    return "\n".join(lines)


def with_cause_tables(page):
    before, _, rest = page.partition(MARK)
    return f"{before}{MARK}\n{cause_tables()}\n\n## {rest.partition(chr(10) + '## ')[2]}"


if __name__ == "__main__":
    docs = Path(__file__).parents[2] / "docs"
    (docs / "commands.md").write_text(reference())
    (docs / "causes.md").write_text(with_cause_tables((docs / "causes.md").read_text()))
