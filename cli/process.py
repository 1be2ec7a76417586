"""How a run ends: exit codes, signals, closed streams and lack of memory."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

import click

from ghostgpu.cli.console import abandon, say

_KILLED = 128
# As Python, DuckDB, Arrow and the loader of their libraries say it.
_NO_MEMORY = re.compile(
    r"(?i)MemoryError|out ?of ?memory|bad_alloc|allocate memory|failed to map segment|new thread"
)


class _Trouble(click.ClickException):
    exit_code = 2


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _replace_closed_streams()
        self._failure_code = 1
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            # What click itself prints, such as help or an error, met a full or closed stream.
            abandon(sys.stdout)
            with suppress(OSError):
                click.echo(f"Error: cannot write the output: {error.strerror}.", err=True)
            abandon(sys.stderr)
            sys.exit(self._failure_code)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _signals_unwind():
                return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort):
            raise
        except BrokenPipeError:
            abandon(sys.stdout)
            ctx.exit(0)
        except Exception as error:
            failure = _explained(
                error, ctx.invoked_subcommand == "diff" or ctx.meta.get("has_verdict_code")
            )
            self._failure_code = getattr(failure, "exit_code", 1)
            raise failure from error.__cause__


def _replace_closed_streams() -> None:
    """Or the next file to be opened would get a stream's number. Output must still fail."""
    ways = {"stdin": os.O_RDONLY, "stdout": os.O_RDONLY, "stderr": os.O_WRONLY}
    for name, flags in ways.items():
        if getattr(sys, name) is None:
            setattr(
                sys, name, os.fdopen(os.open(os.devnull, flags), "r" if name == "stdin" else "w")
            )


def _explained(error: Exception, has_verdict_code: object) -> Exception:
    if isinstance(error, click.ClickException):
        return error
    # Such a command keeps exit code 1 for "different" or "stuck".
    failure = _Trouble if has_verdict_code else click.ClickException
    if not type(error).__module__.startswith("ghostgpu") and _NO_MEMORY.search(repr(error)):
        return failure(
            "ran out of memory. No file was changed.\n\n"
            "Use a machine with more, or make the input smaller with `ghostgpu snapshot -l`."
        )
    from ghostgpu.snapshot.errors import GhostgpuError, MisuseError, printable

    if isinstance(error, OSError):
        return failure(f"{printable(error)}.\n\nCheck the working folder and the paths given.")
    if not isinstance(error, GhostgpuError):
        return error
    failure = _Trouble if isinstance(error, MisuseError) else failure
    return failure(printable(error, multiline=True))


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Let `finally` blocks remove temporary files when the process is told to stop."""
    received: list[int] = []

    def stop(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        raise SystemExit(_KILLED + number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    # An ignored signal, as under nohup, stays ignored.
    defaults = (signal.SIG_DFL, signal.default_int_handler)
    before = {
        n: signal.signal(n, stop) for n in numbers if is_main and signal.getsignal(n) in defaults
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        # DuckDB turns whatever a handler raises into an error of its own.
        if received:
            if received[0] == signal.SIGINT:
                say("Interrupted.")
            raise SystemExit(_KILLED + received[0])
