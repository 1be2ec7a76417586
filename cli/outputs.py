"""The files that commands write: checked first, and told of afterwards."""

import hashlib
import io
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ghostgpu.cli import console

if TYPE_CHECKING:
    from ghostgpu.snapshot.stage import Written
    from ghostgpu.transform.public_case import Redaction

GITHUB_ATTACHMENT_BYTES = 25_000_000


def check(output: str | None, map_path: str | None = None, *, inputs: Iterable[str | Path]) -> None:
    from ghostgpu.snapshot.output import explained_write_errors, is_map, scratch_file

    if output == "-" and sys.stdout.isatty():
        raise click.UsageError("A snapshot is binary. Redirect standard output, or give -o a path.")
    if map_path and map_path.lower().endswith(".zip"):
        raise click.UsageError("--map writes private JSON, which must not look like a zip to post.")
    with explained_write_errors(output or map_path or ""):
        taken = {Path(os.path.realpath(path)) for path in inputs if path != "-"}
        for path in filter(None, [output, map_path]):
            real = Path(os.path.realpath(path))
            if real in taken or (real.is_file() and not taken.isdisjoint(real.parents)):
                raise click.UsageError(
                    f"{path} is read as well, or given twice, and would be lost. Use another name."
                )
            taken.add(real)
    if output and is_map(output):
        raise click.UsageError(
            f"{output} is a map of aliases, and would be lost. Use another name."
        )
    if map_path:
        # Find out now, so that a bad path does not leave a snapshot without its map.
        with explained_write_errors(map_path), scratch_file(map_path):
            pass


def write_redacted(
    redaction: "Redaction", output: str | None, map_path: str | None
) -> "Written | None":
    from ghostgpu.snapshot import write_snapshot
    from ghostgpu.snapshot.output import explained_write_errors, is_map, publish
    from ghostgpu.transform.privacy.translation import with_earlier_map

    names = redaction.real_names() if map_path else {}
    if (
        map_path
        and redaction.was_redacted
        and Path(map_path).is_file()
        and Path(map_path).stat().st_size
    ):
        names = with_earlier_map(names, map_path)
    written = write_snapshot(redaction.snapshot(), output) if output else None
    if map_path:
        table = json.dumps(names, indent=2).encode() + b"\n"
        with explained_write_errors(map_path):
            if not redaction.was_redacted and is_map(map_path):
                _keep_earlier_map(Path(map_path), table)
            publish(io.BytesIO(table), map_path, private=True)
    return written


def _keep_earlier_map(path: Path, table: bytes) -> None:
    """A file that was made with it may have been posted, and only that map can translate it."""
    from ghostgpu.snapshot.output import publish

    if (earlier := path.read_bytes()) != table:
        kept = path.with_stem(f"{path.stem}-{hashlib.sha256(earlier).hexdigest()[:8]}")
        publish(io.BytesIO(earlier), str(kept), private=True)
        console.say(f"{path} held the map of another file. That map is now {kept}.")


def say_written(written: "Written | None", output: str | None) -> None:
    if not (written and output):
        return
    metadata, counts = written.metadata, written.counts
    if metadata.redacted and written.size_bytes > GITHUB_ATTACHMENT_BYTES:
        console.say("warning: GitHub takes attachments of up to 25 MB. Read fewer nodes with -l.")
    if not metadata.redacted:
        state = "not redacted"
    elif metadata.keep:
        state = "redacted but for --keep"
    else:
        is_zip = output.lower().endswith(".zip")
        state = "redacted" if is_zip else "redacted; GitHub needs -o NAME.zip"
    load = f"{counts['Pod']:,} Pods" if metadata.workloads else ("usage" if metadata.usage else "")
    console.say(
        f"Wrote {counts['Node']:,} Nodes, {counts['ResourceSlice']:,} ResourceSlices and "
        f"{counts['DeviceClass']:,} DeviceClasses{load and f', with {load},'} to "
        f"{'standard output' if output == '-' else output} "
        f"({-(-written.size_bytes // 1000):,} kB, {state})."
    )
    if written.repeated:
        console.say(
            f"{written.repeated:,} object(s) were given again with other content. "
            "The copy with the highest resourceVersion is the one that counts."
        )
