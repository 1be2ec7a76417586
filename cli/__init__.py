"""The command line: options in, stages chained, messages out.

Stages are imported inside the commands, so that `--help` loads none of the heavy libraries.
"""

import click

from ghostgpu.cli.process import Program
from ghostgpu.cli.rendering import capture, render
from ghostgpu.cli.reports import diff, inspect, query
from ghostgpu.cli.snapshots import rbac, redact, snapshot, synth

__all__ = ["main"]


@click.group(
    "ghostgpu",
    cls=Program,
    commands=[snapshot, render, capture, inspect, query, redact, diff, synth, rbac],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ghostgpu", message="%(prog)s %(version)s")
def main() -> None:
    """Copy the shape of a Kubernetes GPU fleet into a simulator.

    \b
      ghostgpu snapshot
      ghostgpu render snapshot.parquet > twin.yaml
    """
