"""The commands that print manifests."""

import os
import stat
import sys
from typing import TYPE_CHECKING, Any

import click

from ghostgpu.cli import console, options
from ghostgpu.cli.origin import Origin

if TYPE_CHECKING:
    from ghostgpu.snapshot import Snapshot
    from ghostgpu.snapshot.findings import Finding


@click.command()
@click.argument("file", type=options.FILE)
@options.rendering
@click.option(
    "--private", is_flag=True, help="Print the real names, as `up` has them. Do not share it."
)
def render(file: str, **rest: Any) -> None:
    """Print manifests for a twin of the fleet, offline.

    FILE is a snapshot, kubectl output or a bundle of it, or - for standard input.

    \b
      ghostgpu render snapshot.parquet | kubectl --context kwok-kwok apply -f -
    """
    from ghostgpu.snapshot.dumps.reading import read_case
    from ghostgpu.snapshot.model.registry import Depth

    _print_twin(
        read_case(file, depth=Depth.of(usage=rest["occupied"], workloads=rest["workloads"])), **rest
    )


@click.command()
@options.source
@options.rendering
@click.option("--redact", is_flag=True, expose_value=False, hidden=True)
def capture(**rest: Any) -> None:
    """Run `snapshot` and then `render`, leaving no file behind.

    \b
      ghostgpu capture --context prod | kubectl --context kwok-kwok apply -f -
    """
    origin = Origin.take(rest)
    origin.usage |= rest["occupied"] and not origin.files
    snapshot = origin.read()
    if not origin.files and not origin.cluster.context and _is_piped():
        console.say(
            "warning: this read the current context, and a plain `kubectl apply` would go to that "
            "same cluster. Give kubectl the --context of the simulator."
        )
    _print_twin(snapshot, **rest)


def _is_piped() -> bool:
    try:
        mode = os.fstat(sys.stdout.fileno()).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _print_twin(
    snapshot: "Snapshot",
    *,
    keep: tuple[str, ...],
    all_nodes: bool,
    gpus_per_node: int | None,
    nodes: bool,
    no_nodes: bool,
    no_kwok_taint: bool,
    strict: bool,
    private: bool = False,
    **rest: Any,
) -> None:
    from ghostgpu.render import RenderOptions, render
    from ghostgpu.transform import load_fleet

    all_nodes |= rest["workloads"]
    fleet = load_fleet(
        snapshot,
        keep=["*"] if private else keep,
        all_nodes=all_nodes,
        gpus_per_node=gpus_per_node,
        real_names=private,
    )
    if private:
        fleet = fleet.shown(real_names=True)
    chosen = RenderOptions(nodes=nodes and not no_nodes, kwok_taint=not no_kwok_taint, **rest)
    rendering = render(fleet, chosen)
    # What is only worth knowing about the fleet is told in full by `inspect`.
    brief = set(filter(_is_aside, fleet.findings)).intersection(rendering.findings)
    console.say_findings(each for each in rendering.findings if each not in brief)
    console.say_briefly(each for each in rendering.findings if each in brief)
    if strict:
        console.fail_on_warnings(rendering.findings, ", so no manifest was printed")
    console.emit(rendering.chunks())
    for hint in rendering.hints:
        console.say(hint)


def _is_aside(finding: "Finding") -> bool:
    return finding.severity == "note" and finding.pool is not None
