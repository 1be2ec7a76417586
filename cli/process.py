"""How a run ends: exit codes, signals and closed pipes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import click

from ghostgpu.cli.console import abandon_stdout

_KILLED = 128


class _Trouble(click.ClickException):
    exit_code = 2


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _signals_unwind():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_KILLED + signal.SIGINT)
        except BrokenPipeError:
            abandon_stdout()
            ctx.exit(0)
        except Exception as error:
            raise _explained(error, ctx.invoked_subcommand or "") from error


def _explained(error: Exception, command: str) -> Exception:
    from ghostgpu.snapshot.errors import GhostgpuError, MisuseError, printable

    if not isinstance(error, GhostgpuError):
        return error
    is_misuse = isinstance(error, MisuseError)
    # diff keeps exit code 1 for "different".
    failure = _Trouble if is_misuse or command == "diff" else click.ClickException
    return failure(printable(error, multiline=True))


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Let `finally` blocks remove temporary files when the process is told to stop."""

    def stop(number: int, _frame: FrameType | None) -> None:
        raise SystemExit(_KILLED + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    # An ignored signal, as under nohup, stays ignored.
    numbers = [
        n
        for name in names
        if (n := getattr(signal, name, None)) and signal.getsignal(n) == signal.SIG_DFL
    ]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
