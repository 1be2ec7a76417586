"""What people paste of pods, Jobs and Events is answered, and never more surely than it allows."""

import json
import re
import textwrap

import pytest

from ghostgpu.snapshot import read_snapshot
from support.builders import ROOT, run
from support.incidents import codes, why

PLUGIN_ROW = "nvidia-device-plugin-daemonset-x1   0/1   CrashLoopBackOff   9 (2m ago)   1h\n"
PODS = f"NAME   READY   STATUS   RESTARTS   AGE\nacme-train   0/1   Pending   0   3h\n{PLUGIN_ROW}"
NODE = """\
Name:               acme-gpu
Labels:             nvidia.com/gpu.product=NVIDIA-L4
Taints:             <none>
Capacity:
  cpu:             8
  memory:          32Gi
  nvidia.com/gpu:  1
  pods:            110
Allocatable:
  cpu:             8
  memory:          32Gi
  nvidia.com/gpu:  1
  pods:            110
"""
SCRAP = "resources:\n  limits:\n    nvidia.com/gpu: 2\n"


def paste(name):
    return (ROOT / "tests" / "stuck" / name / "paste.txt").read_text()


def test_a_table_of_pods_alone_points_at_the_failing_plugin():
    [entry] = why(f"It hangs:\n```\n$ kubectl get pods -n acme-ml\n{PODS}```\n")["stuck"]
    assert (entry["namespace"], entry["name"]) == ("acme-ml", "acme-train")
    assert [(c["code"], c["basis"]) for c in entry["causes"]] == [("gpu-stack-failing", "inferred")]


@pytest.mark.parametrize("indent", ["", "    ", "> "])
def test_a_scrap_of_yaml_is_tried_on_a_described_node(indent):
    text = f"My spec has\n\n{textwrap.indent(SCRAP, indent)}\nand the node:\n```\n{NODE}```\n"
    assert list(codes(why(text)).values()) == [["too-large"]]


def test_too_little_input_gets_the_command_that_would_settle_it():
    said = run("why", "-", "--format=json", input=paste("no-gpu-instances"))
    [entry] = json.loads(said.stdout)["stuck"]
    assert entry["causes"][0]["code"] == "unknown"
    assert entry["fixes"][0]["command"].startswith("kubectl get nodes,pods,")
    assert "affinity, claims, gates or scheduler" in said.stderr


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in ROOT.glob("tests/stuck/*/paste.txt"))
)
def test_a_paste_in_colour_reads_like_a_plain_one(name):
    coloured = re.sub(r"\S+", lambda word: f"\x1b[1;32m\x1b[K{word[0]}\x1b[m", paste(name))
    assert why(coloured) == why(paste(name))


@pytest.mark.parametrize(
    "message",
    [
        "0/3 nodes are available: 3 node(s) didn't match PersistentVolume's node affinity.",
        "pod didn't trigger scale-up: 1 max node group size reached",
    ],
)
def test_a_curled_apostrophe_in_a_message_changes_no_cause(message):
    plain = codes(why(f"I get {message}\n"))
    assert plain.values() and ["unknown"] not in plain.values()
    assert codes(why(f"I get {message}\n".replace("'", "\u2019"))) == plain


def test_a_quoted_message_is_answered():
    text = "I get 0/3 nodes are available: 3 node(s) had volume node affinity conflict. Why?\n"
    assert list(codes(why(text)).values()) == [["volume"]]


def test_no_value_of_a_described_pod_is_stored():
    run("snapshot", "--from", "-", "--workloads", "-o", "raw", input=paste("no-gpu-instances"))
    stored = repr(list(read_snapshot("raw").rows))
    assert "acme-inference" in stored
    assert "SECRET" not in stored
    assert "registry.acme" not in stored
