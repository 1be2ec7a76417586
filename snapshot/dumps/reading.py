"""Opens whatever FILE turns out to be, going by its content."""

import gzip
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ghostgpu.snapshot import limits
from ghostgpu.snapshot.dumps.objects import dump_objects
from ghostgpu.snapshot.dumps.text import DUMP_ADVICE
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.format import Gap, Metadata, Row, Rows, Snapshot, read_parquet
from ghostgpu.snapshot.kinds import KINDS, Depth, is_workload, listed_kinds
from ghostgpu.snapshot.workloads.intake import Intake

Source = str | os.PathLike[str]

_CONTAINER_DEPTH = 3
_ARCHIVE_MEMBERS = 10_000
_encode = msgspec.json.Encoder(order="sorted").encode


def read_snapshot(*sources: Source, usage: bool = False, workloads: bool = False) -> Snapshot:
    """Stream snapshots or kubectl dumps, plain or compressed; `-` is standard input.

    A dump's Pods and ResourceClaims are ignored, summed with `usage`, or kept with `workloads`.
    """
    return _snapshot(sources, Depth.of(usage=usage, workloads=workloads), needs_pods=True)


def read_case(source: Source) -> Snapshot:
    """With its workloads, if it has any."""
    return _snapshot((source,), Depth.WORKLOADS, needs_pods=False)


def _snapshot(sources: tuple[Source, ...], depth: Depth, *, needs_pods: bool) -> Snapshot:
    metadata, was_read = Metadata(), False

    def read() -> Iterator[Row]:
        nonlocal was_read
        if was_read and any(map(_is_stream, sources)):
            raise GhostgpuError(
                "this snapshot comes from a pipe, which can be read only once.",
                "Save it with write_snapshot, and read that file.",
            )
        was_read = True
        yield from _Reader(metadata, depth).rows(sources)
        if needs_pods and Depth.of(usage=metadata.usage, workloads=metadata.workloads) < depth:
            plurals = ",".join(k.plural for k in listed_kinds(depth) if is_workload(k.name))
            raise GhostgpuError(
                f"{depth.flag.strip()} needs Pods, and the input holds none.",
                f"Add `--from pods.json`, made with `kubectl get {plurals} -A -o json`.",
            )

    return Snapshot(metadata, Rows(read))


def _is_stream(source: Source) -> bool:
    path = Path(source)
    return os.fspath(source) == "-" or path.is_fifo() or path.is_char_device()


@contextmanager
def opened(source: Source) -> Iterator[io.BufferedReader]:
    """Open a user's file, and name it in whatever goes wrong while it is read."""
    is_stdin = os.fspath(source) == "-"
    name = "standard input" if is_stdin else os.fspath(source)
    try:
        if is_stdin:
            yield _peekable(sys.stdin.buffer)
        else:
            with Path(source).open("rb") as file:
                yield file if file.seekable() else _peekable(file)
    except GhostgpuError as error:
        raise GhostgpuError(f"cannot read {name}: {error}") from error
    except RecursionError as error:
        raise GhostgpuError(f"cannot read {name}: {limits.too_deep()}") from error
    except UnicodeError as error:
        raise GhostgpuError(
            f"cannot read {name}: it is not a snapshot, nor whole UTF-8 or UTF-16 text.",
            DUMP_ADVICE,
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise GhostgpuError(
            f"cannot read {name}: the archive is truncated or damaged.",
            "Copy it again as binary, or take a new one with `ghostgpu snapshot`.",
        ) from error
    except OSError as error:
        raise GhostgpuError(
            f"cannot read {name}: {error.strerror or error}.",
            "Check the path. `ghostgpu snapshot` makes a snapshot of a cluster.",
        ) from error


class _FullReads(io.RawIOBase):
    """Makes a peek see a full buffer, however a pipe or a decompressor splits its output."""

    def __init__(self, stream: Any, packed: "_FullReads | None" = None) -> None:
        self._stream = stream
        self._packed = packed
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self.count += len(chunk)
        if self._packed:
            limits.check_ratio(self.count, self._packed.count)
        return len(chunk)


def _peekable(stream: Any, packed: _FullReads | None = None) -> io.BufferedReader:
    return io.BufferedReader(_FullReads(stream, packed), 1 << 16)


def _seekable(file: io.BufferedReader) -> io.BufferedReader | io.BytesIO:
    if file.seekable():
        return file
    content = io.BytesIO()
    while chunk := file.read(limits.MIB):
        content.write(chunk)
        if content.tell() > limits.BUFFERED_BYTES:
            raise limits.exceeded(
                f"a piped or compressed snapshot is over {limits.BUFFERED_BYTES // limits.MIB} MiB"
            )
    return content


class _Reader:
    def __init__(self, metadata: Metadata, depth: Depth) -> None:
        self.metadata = metadata
        self._depth = depth
        self._intake = Intake(depth)
        self._has_taken = False
        self._parts: list[Metadata] = []
        self._ignored = 0
        self._nodes: set[str] = set()
        self._seen: set[tuple[str, ...]] = set()
        self._total_bytes = 0

    def rows(self, sources: tuple[Source, ...]) -> Iterator[Row]:
        for source in sources:
            with opened(source) as file:
                for row in self._unpack(file, 0):
                    self._total_bytes += len(row.object)
                    if self._total_bytes > limits.TOTAL_BYTES:
                        raise limits.too_large()
                    if row.kind == "Node":
                        self._nodes.add(row.name)
                    yield row
        self._merge_metadata()
        if self._has_taken:
            self.metadata.gaps += self._intake.doubts(self._nodes)
            yield from self._intake.finish(self.metadata)

    def _merge_metadata(self) -> None:
        merged, parts = self.metadata, self._parts
        merged.captured_at = max(filter(None, (p.captured_at for p in parts)), default=None)
        merged.server_version = max(filter(None, (p.server_version for p in parts)), default=None)
        merged.redacted = bool(parts) and all(part.redacted for part in parts)
        merged.usage = any(part.usage for part in parts)
        merged.workloads = any(part.workloads for part in parts)
        merged.keep = sorted({glob for part in parts for glob in part.keep})
        merged.gaps = sorted(gap for part in parts for gap in part.gaps)
        if self._ignored:
            merged.gaps.append(Gap("kinds-ignored", count=self._ignored))

    def _unpack(self, file: io.BufferedReader, depth: int) -> Iterator[Row]:
        if depth > _CONTAINER_DEPTH:
            raise limits.exceeded(f"archives are nested more than {_CONTAINER_DEPTH} deep")
        magic = file.peek(4)[:4]
        if magic.startswith(b"\x1f\x8b"):
            packed = _FullReads(file)
            yield from self._unpack(_peekable(gzip.GzipFile(fileobj=packed), packed), depth + 1)
        elif magic in (b"PK\x03\x04", b"PK\x05\x06"):
            for member in _zip_members(file):
                yield from self._unpack(member, depth + 1)
        elif magic == b"PAR1":
            snapshot = read_parquet(_seekable(file))
            self._parts.append(snapshot.metadata)
            # Usage alone promises that no pod is kept, even where the input is a case.
            is_cut = self._depth == Depth.USAGE
            snapshot.metadata.workloads &= not is_cut
            yield from (row for row in snapshot.rows if not (is_cut and is_workload(row.kind)))
        else:
            self._parts.append(Metadata())
            yield from self._dump_rows(file)

    def _dump_rows(self, file: io.BufferedReader) -> Iterator[Row]:
        for item in dump_objects(file):
            kind = item["kind"]
            if kind not in KINDS or KINDS[kind].depth > self._depth:
                self._ignored += 1
            elif not is_workload(kind):
                yield _row(item)
            elif self._is_new(item):
                self._has_taken |= KINDS[kind].depth == Depth.USAGE
                if row := self._intake.take(kind, _encode(item)):
                    yield row

    def _is_new(self, item: dict[str, Any]) -> bool:
        """Several files may hold one object, which must be summed once."""
        metadata = item.get("metadata")
        if not isinstance(metadata, dict) or "name" not in metadata:
            return True
        key = item["kind"], str(metadata.get("namespace")), str(metadata["name"])
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _zip_members(file: io.BufferedReader) -> Iterator[io.BufferedReader]:
    with zipfile.ZipFile(_seekable(file)) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
        if not members:
            raise GhostgpuError("the archive is empty.", DUMP_ADVICE)
        if len(members) > _ARCHIVE_MEMBERS:
            raise limits.exceeded(f"the archive holds more than {_ARCHIVE_MEMBERS:,} files")
        if sum(member.file_size for member in members) > limits.TOTAL_BYTES:
            raise limits.too_large()
        for member in members:
            limits.check_ratio(member.file_size, member.compress_size)
            # The other methods' decompressors cannot be told to stop at a size.
            is_bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if member.flag_bits & 1 or not is_bounded:
                raise GhostgpuError(
                    "the archive is encrypted or uses an unusual compression.", "Unpack it first."
                )
            with archive.open(member) as stream:
                yield _peekable(stream)


def _row(item: dict[str, Any]) -> Row:
    name = ""
    if isinstance(metadata := item.get("metadata"), dict):
        metadata.pop("managedFields", None)
        name = str(metadata.get("name") or "")
    body = _encode(item)
    if len(body) > limits.OBJECT_BYTES:
        raise limits.object_too_large()
    limits.check_nesting(body)
    return Row(item["kind"], item["apiVersion"], name, body)
