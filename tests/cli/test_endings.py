"""However a run ends, nothing is lost and there is no traceback."""

import os
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.builders import DEMO, GHOSTGPU, failure, process, run

COMMAND = shlex.join(GHOSTGPU)


def shell(line, code):
    done = subprocess.run(
        ["bash", "-c", line.format(g=COMMAND, demo=DEMO)], capture_output=True, text=True
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("arguments", "cause", "code"),
    [
        (["--kubeconfig=precious", "-o", "precious"], "would be lost", 2),
        (["--kubeconfig=precious", "--redact", "--map=link"], "would be lost", 2),
        (["-o", "precious"], "would be lost", 2),
        (["--from", DEMO, "-l", "mistyped=1", "-o", "other"], "no node matches", 1),
        (["--from", DEMO, "-o", "new/"], "names a folder", 1),
        (["--from", DEMO, "--redact", "--map=names.zip"], "private JSON", 2),
        (["--from", DEMO, "-o", "loop"], "symbolic links", 1),
        (["--from", DEMO, "-o", "loop/a"], "symbolic links", 1),
        (["--from", "loop"], "symbolic links", 1),
    ],
)
def test_a_bad_output_is_refused_and_nothing_changes(arguments, cause, code, tmp_path):
    for name in ("precious", "other"):
        (tmp_path / name).write_text(name)
    (tmp_path / "link").symlink_to("precious")
    (tmp_path / "loop").symlink_to("loop")
    assert cause in failure("snapshot", *arguments, code=code, env={"KUBECONFIG": "precious"})
    assert {path.name for path in tmp_path.iterdir()} == {"precious", "other", "link", "loop"}
    assert [(tmp_path / name).read_text() for name in ("precious", "other")] == [
        "precious",
        "other",
    ]


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_log_is_appended_to(name, tmp_path):
    shell(f"echo before > log; {{g}} snapshot --from {{demo}} -o {name} >> log", 0)
    assert (tmp_path / "log").read_bytes().startswith(b"before\nPAR1")


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("{g} render {demo} >&-", 1, "cannot write the output"),
        ("{g} render {demo} >/dev/full", 1, "No space left"),
        ("{g} diff {demo} {demo} >/dev/full", 2, "No space left"),
        ("{g} snapshot --from {demo} -o - >/dev/full", 1, "No space left"),
        ("{g} --help >/dev/full", 1, "No space left"),
        ("{g} render --help >/dev/full", 1, "No space left"),
        ("{g} render - <&-", 1, "it is empty"),
        ("{g} snapshot --from {demo} >&-", 0, "Wrote"),
        ("{g} diff absent absent 2>/dev/full", 2, ""),
        ("{g} render 2>/dev/full", 2, ""),
        ("mkdir d; cd d; rmdir ../d; {g} snapshot --from {demo}", 1, "Error: cannot write"),
        ("mkdir d; cd d; rmdir ../d; {g} query {demo} 'from pools'", 0, ""),
    ],
)
def test_a_closed_or_full_stream_and_a_deleted_folder(line, code, said):
    assert said in shell(line, code).stderr


@pytest.mark.parametrize("stream", ["2>&-", "2>/dev/full", "2> >(true)"])
def test_the_manifests_are_whole_whatever_becomes_of_stderr(stream):
    assert shell(f"{{g}} render {{demo}} {stream}", 0).stdout == run("render", DEMO).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_sql(number):
    endless = "select count(*) from range(10000000000000) as t(n) where hash(n) = 9"
    running = subprocess.Popen(
        [*GHOSTGPU, "query", DEMO, endless],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def cpu_seconds():
        ticks = Path(f"/proc/{running.pid}/stat").read_text().rpartition(")")[2].split()[11]
        return int(ticks) / os.sysconf("SC_CLK_TCK")

    try:
        while running.poll() is None and cpu_seconds() < 3:
            time.sleep(0.1)
        running.send_signal(number)
        said = running.communicate(timeout=60)[1]
    finally:
        running.kill()
    assert (running.returncode, said) == (
        128 + number,
        "Interrupted.\n" * (number == signal.SIGINT),
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", DEMO, "select len(list(repeat('x', 1000) || n)) from range(100000000) as t(n)"],
        ["render", DEMO, "--scale=gb200-4gpu=900000"],
    ],
)
def test_running_out_of_memory(arguments):
    def limited():
        resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))

    done = process(*arguments, preexec_fn=limited)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: ")
    assert "out of memory" in done.stderr.lower()
    assert "Traceback" not in done.stderr


def test_what_is_made_is_limited():
    dynamic = "card: h100-80gb, gpus_per_node: 8, driver: dra, mig: {strategy: dynamic}"
    said = failure("synth", "-", "-o", "x", input=f"- {{nodes: 1000000, {dynamic}}}")
    assert "208,000,000 DRA devices" in said
    plain = "- {nodes: 600000, card: t4, gpus_per_node: 1}\n"
    assert "1,200,000 nodes" in failure("synth", "-", "-o", "x", input=plain * 2)
    run("synth", "-", "-o", "x", input=f"- {{{dynamic}}}")
    assert "DRA devices" in failure("render", "x", "--scale=1000000%")
