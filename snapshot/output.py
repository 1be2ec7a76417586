"""Files that appear whole or not at all."""

import errno
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ghostgpu.snapshot.errors import GhostgpuError

Destination = str | os.PathLike[str]


@contextmanager
def explained_write_errors(path: Destination) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GhostgpuError(
            f"cannot write {os.fspath(path)}: {error.strerror or error}. "
            "Any file already there is unchanged.",
            "Free some space, or choose a writable path.",
        ) from error


def scratch_file(beside: Destination) -> IO[bytes]:
    """A private file with no name, which therefore cannot outlive the process."""
    target = Path(beside).resolve()
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "it is a folder")
    elsewhere = os.fspath(beside) == "-" or _is_special(Path(beside))
    return tempfile.TemporaryFile(dir=None if elsewhere else target.parent)


def publish(content: IO[bytes], path: Destination, *, private: bool) -> None:
    """Put finished content at `path`, replacing what was there in one step."""
    content.seek(0)
    write: Callable[[IO[bytes], IO[bytes]], None] = shutil.copyfileobj
    if os.fspath(path).lower().endswith(".zip"):
        write = _write_zip
    if os.fspath(path) == "-":
        write(content, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    elif _is_special(Path(path)):
        with Path(path).open("wb") as device:
            write(content, device)
    else:
        target = Path(path).resolve()
        temporary = target.with_name(f".ghostgpu-{os.urandom(6).hex()}.tmp")
        mode = 0o600 if private else 0o666
        try:
            with open(temporary, "xb", opener=lambda name, how: os.open(name, how, mode)) as file:
                write(content, file)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _is_special(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _write_zip(content: IO[bytes], file: IO[bytes]) -> None:
    # A fixed member name and date say nothing about the sender, and keep the bytes repeatable.
    with (
        zipfile.ZipFile(file, "w") as archive,
        archive.open(zipfile.ZipInfo("snapshot.parquet"), "w") as member,
    ):
        shutil.copyfileobj(content, member)
