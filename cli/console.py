"""Data goes to stdout, and all else to stderr."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ghostgpu.snapshot.findings import Finding

_CLEAR_LINE = "\r\x1b[K"


def emit(chunks: Iterable[str]) -> None:
    """As UTF-8 with plain line ends, so that the bytes are the same on every machine."""
    try:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        abandon_stdout()
        if not isinstance(error, BrokenPipeError):
            from ghostgpu.snapshot.errors import GhostgpuError

            cause = f"cannot write the output: {error.strerror}. What was printed is incomplete."
            raise GhostgpuError(cause, "Free some space, and run it again.") from error


def abandon_stdout() -> None:
    """Or Python would flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(message: str) -> None:
    from ghostgpu.snapshot.errors import printable

    click.echo(printable(message), err=True)


def say_findings(findings: Iterable["Finding"]) -> None:
    for finding in findings:
        nodes = f"({finding.nodes:,} node{'s' * (finding.nodes > 1)})" if finding.nodes else ""
        where = " ".join(filter(None, [f"[{finding.code}]", finding.pool, nodes]))
        say(f"{finding.severity} {where}: {finding.message}")


@contextmanager
def activity(*, verbose: bool) -> Iterator[Callable[[str, int], None] | None]:
    """Each request with -v; otherwise, on a terminal, a count that rewrites itself."""
    logger, handler = logging.getLogger("ghostgpu"), logging.StreamHandler(sys.stderr)
    if verbose:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    is_live = sys.stderr.isatty() and not verbose

    def show(plural: str, count: int) -> None:
        click.echo(f"{_CLEAR_LINE}Reading {plural}: {count:,}", err=True, nl=False)

    try:
        yield show if is_live else None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        if is_live:
            click.echo(_CLEAR_LINE, err=True, nl=False)
