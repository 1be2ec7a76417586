"""Opens a user's file, and names it in whatever goes wrong."""

import gzip
import io
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ghostgpu.snapshot import limits
from ghostgpu.snapshot.dumps.text import HEAD, not_text
from ghostgpu.snapshot.errors import GhostgpuError

Source = str | os.PathLike[str]
_DAMAGE = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    tarfile.TarError,
    zipfile.BadZipFile,
    # What zipfile makes of a damaged version or flag.
    NotImplementedError,
)


@contextmanager
def opened(source: Source) -> Iterator[io.BufferedReader]:
    is_stdin = os.fspath(source) == "-"
    with explained(f"cannot read {'standard input' if is_stdin else os.fspath(source)}"):
        if is_stdin:
            yield peekable(sys.stdin.buffer)
        else:
            file: io.BufferedReader = io.BufferedReader(io.FileIO(source), HEAD)
            with file:
                yield file if file.seekable() else peekable(file)


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Any failure to read becomes a `GhostgpuError` that begins with `subject`."""
    try:
        yield
    except GhostgpuError as error:
        raise error.within(subject) from error
    except RecursionError as error:
        raise limits.too_deep().within(subject) from error
    except UnicodeError as error:
        raise not_text().within(subject) from error
    except _DAMAGE as error:
        raise GhostgpuError(
            f"{subject}: the archive is truncated or damaged.",
            "Copy it again as binary, or take a new one with `ghostgpu snapshot`.",
        ) from error
    except OSError as error:
        raise GhostgpuError(
            f"{subject}: {error.strerror or error}.",
            "Check the path. `ghostgpu snapshot` makes a snapshot of a cluster.",
        ) from error


class FullReads(io.RawIOBase):
    """Makes a peek see a full buffer, however a pipe or a decompressor splits its output."""

    def __init__(self, stream: Any, packed: "FullReads | None" = None) -> None:
        self._stream = stream
        self._packed = packed
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._stream.read(len(buffer))
        except Exception as error:
            # By name, because some builds of Python lack lzma.
            raise EOFError if type(error).__name__ == "LZMAError" else error from None
        buffer[: len(chunk)] = chunk
        self.count += len(chunk)
        if self._packed:
            limits.check_ratio(self.count, self._packed.count)
        return len(chunk)


def peekable(stream: Any, packed: FullReads | None = None) -> io.BufferedReader:
    return io.BufferedReader(FullReads(stream, packed), HEAD)


def seekable(file: io.BufferedReader) -> io.BufferedReader | io.BytesIO:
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
