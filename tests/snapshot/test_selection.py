"""`-l` takes the same nodes from a file as an API server does."""

import pytest

from ghostgpu.snapshot import read_snapshot
from support.builders import failure, gpus, node, resource_slice, run, saved
from support.scenario import pod

NODES = [
    node("a", {"k": "1", "x.io/y": ""}),
    node("b", {"k": "20"}),
    node("c", {"k": "v"}),
    node("d", {}),
]
SELECTORS = [
    *["k=1", "k == v", "k!=1", "k", "!k", "x.io/y=", "k>5", "k<5", "k,!x.io/y"],
    *["k in (1, v)", "k notin (1,v), k", " x.io/y in (,a) "],
]


def names(kind="Node"):
    return [row.name for row in read_snapshot("snapshot.parquet").rows if row.kind == kind]


def test_every_form_of_selector(source, tmp_path):
    source.create(NODES)
    for selector in SELECTORS:
        run("snapshot", "--kubeconfig", source.kubeconfig, "-l", selector)
        served = names()
        run("snapshot", "--from", saved(tmp_path, NODES), "-l", selector)
        assert names() == served, selector
    assert "no node matches" in failure("snapshot", "--kubeconfig", source.kubeconfig, "-l", "z")


def test_a_node_takes_its_slices_and_pods_with_it(tmp_path):
    on_nodes = [resource_slice(n, gpus(1)) for n in "ab"] + [pod(n, nodeName=n) for n in "ab"]
    file = saved(tmp_path, [*on_nodes, pod("waiting", namespace="other"), *NODES])
    run("snapshot", "--from", file, "--workloads", "-l", "k!=1")
    assert names("Pod") == ["acme-ml/acme-b", "other/acme-waiting"]
    assert (names("ResourceSlice"), names("NodeUsage")) == (["b-gpu.nvidia.com"], ["b"])
    assert "orphaned" not in run("render", "snapshot.parquet").stderr


@pytest.mark.parametrize(("selector", "code"), [("k=typo", 1), ("k in 1", 2), ("k,,j", 2)])
def test_a_mistyped_selector_leaves_the_old_file(selector, code, tmp_path):
    (tmp_path / "snapshot.parquet").write_text("precious")
    assert "selector" in failure("snapshot", "--from=-", "-l", selector, input=NODES, code=code)
    assert (tmp_path / "snapshot.parquet").read_text() == "precious"
