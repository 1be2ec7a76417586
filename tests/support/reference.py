"""Prints docs/commands.md from the commands' own help."""

import click

from ghostgpu.cli import main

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


if __name__ == "__main__":
    print(reference(), end="")
