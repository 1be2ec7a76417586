"""However `up` ends, it leaves nothing behind and has touched nothing of the user's."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from kubernetes import client

from ghostgpu.replay import up
from ghostgpu.replay.processes import Processes
from ghostgpu.snapshot import GhostgpuError
from support.builders import DEMO, EXAMPLES, ROOT, node, saved
from support.control_plane import wait_for
from support.endings import processes_of, started


@pytest.fixture
def fleet(tmp_path):
    return saved(tmp_path, [node()])


def kill(binaries, name):
    [line] = [each for each in processes_of(binaries) if f"/{name} --" in each]
    os.kill(int(line.split()[0]), signal.SIGKILL)


def sleeper(binaries):
    """A command that leaves a child of its own, which `started` would find."""
    (binaries / "nap").write_text("#!/bin/sh\nwhile :; do sleep 1; done\n")
    (binaries / "nap").chmod(0o755)
    return f"{binaries}/nap & echo up; "


def test_a_command_runs_on_the_twin_and_gives_its_code(binaries, tmp_path):
    (home := tmp_path / "home").mkdir()
    line = sleeper(binaries) + (
        f"kubectl apply -f {EXAMPLES}/job.yaml && kubectl wait --for=condition=Complete job/train"
        " && exit 7"
    )
    settings = {"HOME": str(home), "PATH": "/usr/bin:/bin", "KUBECONFIG": str(home / "own")}
    with started(binaries, "up", DEMO, "--", "sh", "-c", line, **settings) as child:
        assert child.stdout.read().endswith("job.batch/train condition met\n")
    assert child.returncode == 7
    assert list(home.iterdir()) == []


def test_a_command_that_does_not_exist(binaries, fleet):
    with started(binaries, "up", fleet, "--", "no-such-command") as child:
        assert "cannot run no-such-command: No such file" in child.stderr.read()
    assert child.returncode == 127


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_command_and_its_children(stop, binaries, fleet):
    with started(binaries, "up", fleet, "--", "sh", "-c", sleeper(binaries) + "wait") as child:
        assert child.stdout.readline() == "up\n"
        child.send_signal(stop)
    assert child.returncode in (128 + stop, -signal.SIGKILL)


def test_it_prints_one_line_and_listens_only_on_loopback(with_queues, binaries, tmp_path):
    folders = (ROOT / "tests" / "stuck" / f"real-{name}" for name in ("kueue", "volcano", "kai"))
    queues = [
        item
        for folder in folders
        for item in json.loads((folder / "dump.json").read_text())["items"]
        if item["kind"].endswith(("Queue", "Flavor"))
    ]
    with started(binaries, "up", saved(tmp_path, [node(), *queues]), *with_queues[1:]) as child:
        assert child.stdout.readline().startswith("export KUBECONFIG=/")
        found = subprocess.run(["pgrep", "-P", str(child.pid)], capture_output=True, text=True)
        assert len(pids := found.stdout.split()) == 12
        assert {address for pid in pids for address in listening(pid)} == {"0100007F"}
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == ""


def listening(pid):
    """The addresses of a process's TCP listeners, as Linux writes them."""
    own = set()
    for each in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            own.add(str(each.readlink()))
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == "0A" and f"socket:[{row[9]}]" in own:
                yield row[1].partition(":")[0]


@pytest.mark.parametrize("command", [[], ["--", "sh", "-c", "echo up; sleep 600"]])
def test_a_dead_program_is_an_error_at_once(command, binaries, fleet):
    with started(binaries, "up", fleet, *command) as child:
        child.stdout.readline()
        kill(binaries, "kube-controller-manager")
        assert child.wait(20) == 1
        assert (
            "kube-controller-manager ended with exit code -9. Its log ends" in child.stderr.read()
        )


def test_in_python_a_dead_program_is_the_error_that_is_raised(binaries, fleet):
    with pytest.raises(GhostgpuError, match="etcd ended"), up(fleet, binaries=binaries) as twin:
        kill(binaries, "etcd")
        wait_for(lambda: not processes_of(binaries), "the others to end")
        client.CoreV1Api(twin.api_client).list_node()
    assert not twin.kubeconfig.parent.exists()


def test_a_long_log_is_cut(tmp_path):
    processes = Processes()
    for name, size in (("long", 1 << 25), ("short", 9)):
        (processes.folder / f"{name}.log").write_bytes(bytes(size))
    processes.trim_logs()
    assert (len(processes.log("long")), len(processes.log("short"))) == (0, 9)
    processes.stop()
