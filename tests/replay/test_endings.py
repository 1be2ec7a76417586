"""However a replay ends, it has met no other cluster and leaves nothing behind."""

import json
import os
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from ghostgpu.replay.processes import Processes
from ghostgpu.replay.programs import NAMES
from ghostgpu.snapshot import GhostgpuError
from support.builders import EXAMPLES, failure, node, saved
from support.control_plane import wait_for
from support.endings import processes_of, started

CASE = EXAMPLES / "case.zip"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_it_starts(stop, binaries):
    with started(binaries, "replay", CASE) as child:
        wait_for(lambda: "kube-apiserver --etcd" in str(processes_of(binaries)), "the server")
        child.send_signal(stop)
    assert child.returncode in (128 + stop, -signal.SIGKILL)


def test_a_held_plane_is_private_usable_and_apart_from_the_users_cluster(
    binaries, programs, source
):
    events = len(source.audit_events())
    with started(
        binaries, "replay", CASE, "--hold", KUBECONFIG=str(source.kubeconfig_for("reader"))
    ) as child:
        line = next(line for line in child.stdout if line.startswith("export KUBECONFIG="))
        kubeconfig = Path(line.strip().partition("=")[2])
        assert stat.S_IMODE(kubeconfig.parent.stat().st_mode) == 0o700
        [cluster] = json.loads(kubeconfig.read_text())["clusters"]
        assert cluster["cluster"]["server"].startswith("https://127.0.0.1:")
        kubectl = [programs["kubectl"], f"--kubeconfig={kubeconfig}", "--cache-dir=cache"]
        listed = subprocess.run([*kubectl, "get", "pods", "-A"], capture_output=True, text=True)
        assert re.search(r"namespace-0001 +pod-\d+ ", listed.stdout)
        stranger = subprocess.run([*kubectl, "--token=x", "get", "pods"], capture_output=True)
        assert stranger.returncode
        child.send_signal(signal.SIGINT)
    assert len(source.audit_events()) == events
    assert source.list("Node") == []


@pytest.mark.parametrize("broken", NAMES)
def test_a_program_that_will_not_start(broken, binaries):
    real = (binaries / broken).resolve()
    (binaries / broken).unlink()
    (binaries / broken).write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec {real} "$1"\necho out of luck; exit 3\n'
    )
    (binaries / broken).chmod(0o755)
    with started(binaries, "replay", CASE) as child:
        said = child.stderr.read()
    assert child.returncode == 1
    assert f"{broken} ended with exit code 3. Its log ends:\n\n  out of luck" in said


def test_missing_programs_and_questions_are_explained(tmp_path):
    said = failure("replay", CASE, env={"PATH": str(tmp_path), "KUBEBUILDER_ASSETS": ""})
    assert all(
        part in said for part in ("etcd, kube-apiserver", "`ghostgpu setup`", "`ghostgpu fit`")
    )
    assert "with -f" in failure("replay", saved(tmp_path, [node()]))
    assert "not a KubeScheduler" in failure("replay", CASE, "--scheduler-config=dump.json")


def test_a_dead_etcd_is_an_error_at_once(binaries):
    with started(binaries, "replay", CASE) as child:
        wait_for(lambda: "kube-scheduler --config" in str(processes_of(binaries)), "the scheduler")
        [etcd] = [line for line in processes_of(binaries) if "/etcd --listen" in line]
        os.kill(int(etcd.split()[0]), signal.SIGKILL)
        assert child.wait(20) == 1
        assert "etcd ended with exit code -9" in child.stderr.read()


def test_a_full_temporary_folder_is_named():
    processes = Processes()
    processes.start("etcd", "/bin/sh", "-c", "echo 'write wal: no space left on device'; exit 1")
    with pytest.raises(GhostgpuError, match="the temporary folder is full"):
        wait_for(processes.check, "its end")
    processes.stop()
