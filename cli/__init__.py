"""The command line: options in, stages chained, messages out.

Stages are imported inside the commands, so that `--help` loads none of the heavy libraries.
"""

import click

from ghostgpu.cli.causes import why
from ghostgpu.cli.process import Program
from ghostgpu.cli.redaction import redact, translate
from ghostgpu.cli.rendering import capture, render
from ghostgpu.cli.reports import diff, inspect, query
from ghostgpu.cli.snapshots import rbac, snapshot, synth
from ghostgpu.cli.twins import setup, up
from ghostgpu.cli.verdicts import fit, replay

__all__ = ["main"]


_SECTIONS: dict[str, list[click.Command]] = {
    "Take a snapshot": [snapshot, synth, rbac],
    "Run a twin of it": [render, capture, setup, up],
    "Ask it questions": [why, fit, replay, inspect, query, diff],
    "Share it in public": [redact, translate],
}


class _Sectioned(Program):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:<{width}}", each.get_short_help_str(200)) for each in commands]
                )


@click.group(
    "ghostgpu",
    cls=_Sectioned,
    commands=[command for section in _SECTIONS.values() for command in section],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ghostgpu", message="%(prog)s %(version)s")
def main() -> None:
    """Copy a GPU cluster into one file: simulate it, find why a workload is stuck, and share it.

    \b
      ghostgpu snapshot --workloads
      ghostgpu render snapshot.parquet > twin.yaml
      ghostgpu up snapshot.parquet
      ghostgpu why snapshot.parquet
      ghostgpu redact snapshot.parquet -o case.zip
    """
