"""The command line: options in, stages chained, messages out.

Stages are imported inside the commands, so that `--help` loads none of the heavy libraries.
"""

import click

from ghostgpu.cli.process import Program
from ghostgpu.cli.rendering import capture, render
from ghostgpu.cli.reports import diff, inspect, query
from ghostgpu.cli.sharing import redact, translate
from ghostgpu.cli.snapshots import rbac, snapshot, synth
from ghostgpu.cli.verdicts import fit, replay

__all__ = ["main"]


@click.group(
    "ghostgpu",
    cls=Program,
    commands=[
        snapshot,
        render,
        capture,
        inspect,
        query,
        redact,
        fit,
        replay,
        translate,
        diff,
        synth,
        rbac,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ghostgpu", message="%(prog)s %(version)s")
def main() -> None:
    """Copy the shape of a Kubernetes GPU fleet into a simulator.

    \b
      ghostgpu snapshot
      ghostgpu render snapshot.parquet > twin.yaml
    """
