"""`diff` tells only of changes that some node had."""

import json

from support.builders import H100, case, failure, fault, node, run, saved
from support.scenario import taint

DRIVER = "nvidia.com/cuda.driver"


def pair(name):
    return [fault(f"diff/{name}-{side}.json") for side in "ab"]


def told(*files):
    report = json.loads(
        run("diff", *files, "--by-node", "--private", "--format=json", code=1).stdout
    )
    return {
        each["name"]: [difference["text"] for difference in each["differences"]] or each["change"]
        for each in report["nodes"]
    }


def test_changes_that_cancel_out_in_a_pool_are_named():
    run("diff", *pair("swap"))
    assert told(*pair("swap")) == {
        "a": ["recovered a card (allocatable nvidia.com/gpu: 7 to 8)"],
        "b": ["lost a card (allocatable nvidia.com/gpu: 8 to 7)"],
    }


def test_a_node_that_left_and_one_that_came_are_not_one_change():
    assert told(*pair("lost")) == {"b": ["lost a card (8 to 7)"], "c": "added"}
    plain = json.loads(run("diff", *pair("lost"), "--keep=*", "--format=json", code=1).stdout)
    assert [(each["subject"], each["before"], each["after"]) for each in plain["differences"]] == [
        (
            "membership",
            "1 left (one with label acme.io/team: llm)",
            "1 came (one with label acme.io/team: vision)",
        ),
        ("pool", "absent", "1 node(s)"),
        ("cards per node", "8", "7"),
    ]


def test_a_chain_of_changes_is_not_joined_into_one(tmp_path):
    def fleet(*cpus):
        return [
            node(f"n{n}", resources={"nvidia.com/gpu": "8", "cpu": c}) for n, c in enumerate(cpus)
        ]

    files = saved(tmp_path, fleet("1", "2"), "a"), saved(tmp_path, fleet("2", "3"), "b")
    lines = run("diff", *files, code=1).stdout.splitlines()
    assert [line for line in lines if "capacity" in line] == [
        "  capacity cpu: 1 (x1) -> 2 (x1)",
        "  capacity cpu: 2 (x1) -> 3 (x1)",
    ]


def test_a_recut_shows_both_layouts_under_headings_that_differ():
    before, after = (
        "8 x (2 x 1g.10gb + 1 x 2g.20gb + 1 x 3g.40gb)",
        "8 x (1 x 1g.10gb + 1 x 3g.40gb)",
    )
    text = run("diff", *pair("recut"), code=1).stdout
    old, new = (line for line in text.splitlines() if line.startswith("pool "))
    assert (before in old, after in new, f"{before} -> {after}" in text) == (True, True, True)
    assert list(told(*pair("recut")).values()) == [[f"MIG layout {before} to {after}"]]
    assert f"Set apart by MIG {after}" in run("inspect", pair("recut")[1]).stdout


def test_a_nights_changes_in_plain_words_and_grouped(tmp_path):
    def driver(major):
        return H100 | {f"{DRIVER}-version.full": f"{major}.1.2", f"{DRIVER}.major": str(major)}

    names = ["acme-1", "acme-2", "acme-cordoned", "acme-tainted", "acme-blind", "acme-gone"]
    a = saved(tmp_path, [node(name, driver(570)) for name in names], "a")
    later = [
        *(node(name, driver(580)) for name in names[:2]),
        node("acme-cordoned", driver(570), unschedulable=True),
        node("acme-tainted", driver(570), taints=[taint("acme.io/xid", "79")]),
        node("acme-blind", {}, {}),
        node("acme-cpu", {}, {}),
    ]
    b = saved(tmp_path, later, "b")
    found = told(a, b)
    assert found.pop("acme-blind")[0] == "lost 8 cards (8 to 0)"
    assert found == {
        "acme-1": ["driver 570.1.2 to 580.1.2"],
        "acme-2": ["driver 570.1.2 to 580.1.2"],
        "acme-cordoned": ["cordoned"],
        "acme-tainted": ["tainted acme.io/xid=79:NoSchedule"],
        "acme-gone": "removed",
    }
    default = run("diff", a, b, "--by-node", code=1).output
    assert (
        "driver 570.1.2 to 580.1.2\n  2 nodes: node-0001 (h100-80gb-hbm3-8gpu-0), node-0002 ("
        in default
    )
    assert "acme" not in default


def test_it_needs_names_on_both_sides(tmp_path):
    raw = saved(tmp_path, case("mock-wsl2"))
    run("redact", raw, "-o", "safe.zip")
    run("diff", raw, raw, "--by-node")
    assert "two raw snapshots" in failure("diff", raw, "safe.zip", "--by-node", code=2)
