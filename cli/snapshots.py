"""The commands that make snapshot files, and the role that they need."""

import io
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ghostgpu.cli import console, options
from ghostgpu.cli.origin import Origin

if TYPE_CHECKING:
    from ghostgpu.snapshot.stage import Written

GITHUB_ATTACHMENT_BYTES = 25_000_000
_VALUES_SHOWN = 8


@click.command()
@options.output(default="snapshot.parquet")
@options.source
@click.option("--redact", "is_redacted", is_flag=True, help="Write only what is safe to share.")
def snapshot(output: str, is_redacted: bool, **rest: Any) -> None:
    """Read Nodes, ResourceSlices and DeviceClasses into Parquet.

    \b
      ghostgpu snapshot --context prod -o snapshot.parquet
    """
    from ghostgpu.snapshot.findings import gap_findings
    from ghostgpu.snapshot.stage import capture_cluster_to, write_snapshot

    origin = Origin.take(rest)
    _check_outputs([output], origin.files)
    if is_redacted:
        from ghostgpu.transform import redact

        written = write_snapshot(redact(origin.read()), output)
    elif origin.files:
        written = write_snapshot(origin.read(), output)
    else:
        with console.activity(verbose=origin.verbose) as progress:
            written = capture_cluster_to(
                output, origin.cluster, usage=origin.usage, progress=progress
            )
    console.say_findings(gap_findings(written.metadata.gaps))
    _say_written(written, output)


@click.command()
@click.argument("file", type=options.FILE)
@options.output()
@click.option(
    "--map",
    "map_path",
    type=options.FILE,
    metavar="FILE",
    help="Write the private table from aliases back to real names, as JSON.",
)
@options.keep
@click.option("--review", is_flag=True, help="List every distinct string that is left.")
def redact(
    file: str, output: str | None, map_path: str | None, keep: tuple[str, ...], review: bool
) -> None:
    """Make a snapshot that can be attached to a public issue.

    \b
      ghostgpu redact snapshot.parquet -o fleet.zip --map private-names.json
    """
    from ghostgpu.snapshot import read_snapshot, write_snapshot
    from ghostgpu.snapshot.errors import printable
    from ghostgpu.snapshot.output import explained_write_errors, publish, scratch_file
    from ghostgpu.transform.privacy.account import Redaction

    if not output and not review:
        raise click.UsageError("Give -o OUT to write the snapshot, or --review to read it first.")
    if review and "-" in (output, map_path):
        raise click.UsageError("--review prints to standard output, so -o and --map cannot.")
    _check_outputs(list(filter(None, [output, map_path])), [file])
    if map_path:
        # Find out now, so that a bad path does not leave a snapshot without its map.
        with explained_write_errors(map_path), scratch_file(map_path):
            pass
    redaction = Redaction.of(read_snapshot(file), keep)
    account = redaction.account()
    written = write_snapshot(redaction.snapshot(), output) if output else None
    if map_path:
        table = json.dumps(account.real_names, indent=2).encode() + b"\n"
        with explained_write_errors(map_path):
            publish(io.BytesIO(table), map_path, private=True)
    if review:
        console.emit(f"{printable(text)}\n" for text in redaction.strings())
    console.say_findings(redaction.findings)
    console.say(
        f"Aliased: {', '.join(f'{count:,} {kind}' for kind, count in account.aliased.items())}."
    )
    console.say(
        "Dropped: addresses, provider and machine IDs, images, object metadata, version suffixes, "
        "and all annotations but HAMi's and Volcano's card lists."
    )
    console.say("Still shown:")
    for topic, values in account.shown.items():
        more = f" and {len(values) - _VALUES_SHOWN} more" if len(values) > _VALUES_SHOWN else ""
        console.say(f"  {topic}: {', '.join(values[:_VALUES_SHOWN])}{more}")
    if written and output:
        _say_written(written, output)


@click.command()
@click.argument("description", type=options.FILE, metavar="FLEET.yaml")
@options.output(required=True)
def synth(description: str, output: str) -> None:
    """Make a snapshot of a fleet that does not exist.

    FLEET.yaml lists pools, or holds the ConfigMaps of `render --nodes=false`.

    \b
      echo 'pools: [{card: h100-80gb, nodes: 4, gpus_per_node: 8}]' > fleet.yaml
      ghostgpu synth fleet.yaml -o snapshot.parquet
    """
    from ghostgpu.snapshot import write_snapshot
    from ghostgpu.transform.synthesis.publishing import synthesise

    _check_outputs([output], [description])
    made, findings = synthesise(description)
    written = write_snapshot(made, output)
    console.say_findings(findings)
    _say_written(written, output)


@click.command()
@click.option("--usage", is_flag=True, help="Allow `snapshot --usage` too.")
def rbac(usage: bool) -> None:
    """Print the least ClusterRole that `snapshot` needs.

    \b
      ghostgpu rbac > role.yaml
    """
    from ghostgpu.render.yaml_writer import YamlWriter
    from ghostgpu.snapshot.kinds import Depth, cluster_role

    console.emit([YamlWriter().write(cluster_role(Depth.USAGE if usage else Depth.FLEET))])


def _check_outputs(outputs: Sequence[str], inputs: Iterable[str]) -> None:
    if outputs[:1] == ["-"] and sys.stdout.isatty():
        raise click.UsageError("A snapshot is binary. Redirect standard output, or give -o a path.")
    taken = {Path(path).resolve() for path in inputs if path != "-"}
    for output in outputs:
        if Path(output).resolve() in taken:
            raise click.UsageError(f"{output} is given twice, and would be lost. Use another name.")
        taken.add(Path(output).resolve())


def _say_written(written: "Written", output: str) -> None:
    metadata, counts = written.metadata, written.counts
    if metadata.redacted and written.size_bytes > GITHUB_ATTACHMENT_BYTES:
        console.say("warning: GitHub takes attachments of up to 25 MB. Read fewer nodes with -l.")
    if not metadata.redacted:
        state = "not redacted"
    elif metadata.keep:
        state = "redacted but for --keep"
    else:
        state = (
            "redacted" if output.lower().endswith(".zip") else "redacted; GitHub needs -o NAME.zip"
        )
    console.say(
        f"Wrote {counts['Node']:,} Nodes, {counts['ResourceSlice']:,} ResourceSlices and "
        f"{counts['DeviceClass']:,} DeviceClasses{', with usage,' * metadata.usage} to "
        f"{'standard output' if output == '-' else output} "
        f"({-(-written.size_bytes // 1000):,} kB, {state})."
    )
