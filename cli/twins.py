"""The commands that start a twin, and that fetch its programs."""

import gc
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from ghostgpu.cli import console, options
from ghostgpu.cli.origin import check_stdin

if TYPE_CHECKING:
    from ghostgpu.replay.twin import Twin

_PAUSE_SECONDS = 0.2
_GRACE_SECONDS = 5
_KILLED, _NOT_RUNNABLE, _NOT_FOUND = 128, 126, 127


@click.command()
@click.argument(
    "parts",
    nargs=-1,
    type=click.Choice(["kueue", "volcano", "kai"]),
    metavar="[kueue] [volcano] [kai]",
)
@click.option(
    "--channel", default="conda-forge", metavar="URL", help="A mirror of conda-forge to fetch from."
)
def setup(parts: tuple[str, ...], channel: str) -> None:
    """Install the programs that `up`, `replay` and `why --verify` run.

    It fetches etcd, Kubernetes and kubectl, and builds the queueing programs that you name. They
    go into ~/.cache/ghostgpu, or into GHOSTGPU_CACHE. No other command downloads anything.

    \b
      ghostgpu setup kueue
    """
    from ghostgpu.replay.installing.stage import Setup

    work = Setup(parts, channel)
    if work.missing:
        console.say(f"This will download, into {work.cache}:")
        for line in work.plan():
            console.say(f"  {line}")
        with console.activity("Building") as progress:
            work.run(console.say, progress)
    console.say(f"The programs are in {work.cache / 'bin'}, where ghostgpu finds them.")


@click.command()
@click.argument("file", type=options.FILE)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "--empty", is_flag=True, help="Leave out the file's pods, so that every card is free."
)
@options.run_time("10s", "How long a Job's pods run, or a range to draw from.")
@click.option(
    "--target",
    type=click.Choice(["kueue", "kai"]),
    help="Run that program, with the queues that `render` prints for it.",
)
@options.programs
@options.changes
def up(
    file: str,
    command: tuple[str, ...],
    empty: bool,
    run_seconds: tuple[float, float],
    target: str | None,
    binaries: tuple[str, ...],
    scheduler_config: tuple[str, ...],
    **changes: tuple[str, ...],
) -> None:
    """Run a twin of the cluster on this machine, with the file's own names.

    It prints the line that points kubectl at the twin, and runs until Ctrl-C. With a COMMAND, it
    runs that against the twin, stops, and exits with its code. Run `ghostgpu setup` once first.

    \b
      ghostgpu up night.parquet
      ghostgpu up night.parquet -- kubectl apply -f job.yaml
    """
    from ghostgpu.replay.profiles import read_configs
    from ghostgpu.replay.programs import CONTROLLERS, NAMES, find_programs
    from ghostgpu.replay.session import Settings
    from ghostgpu.replay.starting import started

    check_stdin(file, *changes["apply"])
    programs = find_programs(*binaries, needed=[*NAMES, CONTROLLERS])
    settings = Settings(programs, read_configs(*scheduler_config))
    with ExitStack() as stack:
        with console.activity("Loading") as progress:
            twin = stack.enter_context(
                started(
                    file,
                    settings,
                    changes,
                    progress,
                    is_empty=empty,
                    run_seconds=run_seconds,
                    target=target,
                )
            )
        console.say_findings(twin.findings)
        if not command:
            console.emit([f"export KUBECONFIG={shlex.quote(str(twin.kubeconfig))}\n"])
            hold_until_interrupted(twin)
        code = _run(command, twin)
    click.get_current_context().exit(code)


def hold_until_interrupted(twin: "Twin") -> None:
    if (kubectl := twin.plane.programs.paths.get("kubectl")) and not shutil.which("kubectl"):
        console.say(f"kubectl is not on PATH. There is one at {kubectl}")
    console.say(
        "The twin is up. Run the export line in another shell to use it. "
        "Ctrl-C ends it, and removes all its files."
    )
    gc.enable()
    while True:
        time.sleep(_PAUSE_SECONDS)
        twin.check()


def _run(command: tuple[str, ...], twin: "Twin") -> int:
    """Returns the exit code that a shell would."""
    # In a group of its own all its children can be ended, but it could not read a terminal.
    group = None if sys.stdin.isatty() else twin.plane.processes.new_group()
    gc.enable()
    try:
        child = subprocess.Popen(command, env=_environment(twin), process_group=group)
    except OSError as error:
        console.say(f"Error: cannot run {command[0]}: {error.strerror}.")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
    try:
        if not group:
            twin.plane.processes.kill_if_orphaned(child.pid)
        while not _has_ended(child, _PAUSE_SECONDS):
            twin.check()
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                if group:
                    os.killpg(group, number)
                else:
                    child.send_signal(number)
            _has_ended(child, _GRACE_SECONDS)
    return child.returncode if child.returncode >= 0 else _KILLED - child.returncode


def _has_ended(child: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None


def _environment(twin: "Twin") -> dict[str, str]:
    """With a kubectl at the end of PATH, which keeps its cache in the twin's folder."""
    folder = twin.plane.folder
    (folder / "bin").mkdir()
    if kubectl := twin.plane.programs.paths.get("kubectl"):
        (folder / "bin" / "kubectl").symlink_to(kubectl)
    return os.environ | {
        "KUBECONFIG": str(twin.kubeconfig),
        "KUBECACHEDIR": str(folder / "kubectl-cache"),
        "PATH": os.pathsep.join([*os.get_exec_path(), str(folder / "bin")]),
    }
