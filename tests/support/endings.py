"""Runs a command that starts a control plane, and looks for what it leaves."""

import os
import signal
import subprocess
from contextlib import contextmanager

from support.builders import GHOSTGPU
from support.control_plane import wait_for


def processes_of(folder):
    listed = subprocess.run(["ps", "-eww", "-o", "pid=,args="], capture_output=True, text=True)
    return [
        line
        for line in listed.stdout.splitlines()
        if f" {folder}/" in line and "-m ghostgpu" not in line
    ]


@contextmanager
def started(binaries, command, file, *flags, **env):
    """On the way out, checks that nothing is left."""
    scratch = binaries.with_name("scratch")
    scratch.mkdir()
    with subprocess.Popen(
        [*GHOSTGPU, command, file, f"--binaries={binaries}", *flags],
        env=os.environ | {"TMPDIR": str(scratch)} | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            yield child
            child.wait(60)
        finally:
            child.kill()
        # A process that is left would hold the pipe open.
        os.set_blocking(child.stderr.fileno(), False)
        assert b"Traceback" not in (child.stderr.buffer.read() or b"")
    if child.returncode == -signal.SIGKILL:
        wait_for(lambda: not processes_of(binaries.parent), "the janitor")
    assert (processes_of(binaries.parent), list(scratch.iterdir())) == ([], [])
