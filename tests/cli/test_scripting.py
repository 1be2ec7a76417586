"""What scripts rely on, and input that is only partly there."""

import io
import json
import shutil
import tarfile

import pytest

from ghostgpu.snapshot import read_snapshot
from ghostgpu.transform import load_fleet
from support.builders import DEMO, EXAMPLES, H100, failure, fault, node, run, saved
from support.incidents import CRASHING, cluster, system_pod

FLEET = fault("fleet.json")


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (["cut.tar"], "archive-cut"),
        (["forbidden"], "dump-refused"),
        (["describe-cut.txt"], "usage-partial"),
        (["only-pending-nodes.json", "only-pending-pods.json"], "usage-none-running"),
    ],
)
def test_partial_input_gets_a_warning_that_names_the_cause(files, code):
    sources = [f"--from={fault('partial') / name}" for name in files]
    assert f"warning [{code}]" in run("snapshot", *sources, "--usage", "-o", "raw").stderr
    assert f"warning [{code}]" in run("fit", "raw", "--gpus=1").stderr


def test_a_whole_tar_and_an_empty_list_of_pods_are_told_apart(tmp_path):
    shutil.copytree(fault("partial/forbidden"), "bundle", copy_function=shutil.copyfile)
    for text, is_warned in (('{"kind": "PodList", "items": []}', False), ("", True)):
        (tmp_path / "bundle/acme-3/pods.json").write_text(text)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add("bundle")
        assert (
            "warning" in run("fit", "-", "--gpus=1", input=packed.getvalue()).stderr
        ) == is_warned


def copies(*flags):
    return json.loads(run("fit", FLEET, "--format=json", *flags).stdout)["pods"][0]["copies"]


def test_a_product_narrows_the_count():
    assert (copies("--gpus=4"), copies("--gpus=4", "--product=h 200")) == (7, 2)
    assert "NVIDIA-H200" in failure("fit", FLEET, "--gpus=1", "--product=b300", code=2)
    assert "--gpus" in failure("fit", FLEET, "--product=h200", code=2)


def test_require_sets_the_exit_code():
    run("fit", FLEET, "--gpus=4", "--require=7")
    run("fit", FLEET, "--gpus=4", "--require=8", code=1)
    run("fit", FLEET, "--gpus=4", "--require=5", "--within=topology.kubernetes.io/zone", code=1)
    run("fit", FLEET, "-f", fault("workloads/kueue-job.yaml"), "--require=1", code=1)
    run("fit", "absent", "--gpus=4", "--require=1", code=2)


def test_diff_ignores_what_it_is_told_to(tmp_path):
    a, b = (saved(tmp_path, [node("n", H100 | {"acme.io/build": each})], each) for each in "ab")
    run("diff", a, b, "--ignore=acme.io/team", code=1)
    run("diff", a, b, "--ignore=acme.io/*", "--by-node")


def test_a_node_that_is_given_twice_is_counted_once(tmp_path):
    nodes = saved(tmp_path, [node("a"), node("b")])
    again = saved(tmp_path, [node("a", unschedulable=True)], "again")
    said = run("snapshot", "--from", nodes, "--from", again, "-o", "raw").stderr
    assert "Wrote 2 Nodes" in said
    assert "highest resourceVersion" in said


@pytest.mark.parametrize("command", ["fit", "why"])
def test_a_table_is_as_wide_as_the_terminal(command):
    lines = run(command, EXAMPLES / "case.zip", env={"COLUMNS": "80"}).stdout.splitlines()
    assert 70 < max(len(line) for line in lines if "kubectl" not in line) <= 80


def test_a_hardware_label_is_never_something_to_change():
    assert "label nvidia.com/gpu.product" not in run("fit", EXAMPLES / "case.zip").stdout


def test_a_crashing_pod_shows_in_the_view_of_pods(tmp_path):
    dump = saved(tmp_path, cluster(system_pod("acme-gpu", "a", CRASHING)))
    run("snapshot", "--from", dump, "--workloads", "-o", "raw")
    rows = run("query", "raw", "select max(container_state) from pods", "--format=csv").stdout
    assert rows.split()[1] == "CrashLoopBackOff"


def test_a_fleet_prints_as_a_line():
    assert repr(load_fleet(read_snapshot(DEMO))).startswith("<Fleet: 40 nodes in 6 pools, ")


def test_names_stay_text_in_translations_and_errors(tmp_path):
    (tmp_path / "map").write_text(json.dumps({"node": {"node-0001": "a\x1b[2J\nb"}}))
    assert run("translate", "--map=map", input="node-0001\n").stdout == "a\\x1b[2J\\nb\n"
    assert "a\\nError: b" in failure("fit", "a\nError: b")
