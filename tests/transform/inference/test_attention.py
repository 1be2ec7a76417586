"""What is free must be usable, and a node that is unwell is named."""

import json

import pytest

from support.builders import H100, fault, inspected, node, only_pool, run
from support.scenario import GPU, pod, taint


def with_usage(*files, input=None):
    sources = [f"--from={file}" for file in files]
    return run("snapshot", *sources, "--usage", "-o", "-", input=input)


def test_cards_behind_a_health_taint_or_without_cpu_are_stranded():
    data = with_usage(fault("usage/stranded.json")).stdout_bytes
    for flags, key in (
        ([], "redacted.example/unhealthy-0001=value-0001"),
        (["--private"], "acme.io/xid=79"),
    ):
        report = inspected(data, *flags)
        [unit] = report["pools"][0]["units"]
        assert (unit["free"], unit["stranded"]) == (16, 16)
        assert [(each["count"], each["reason"]) for each in report["stranded"]] == [
            (8, "no CPU left"),
            (8, f"unwell: tainted {key}:NoSchedule"),
        ]
        assert [each["health"] for each in report["nodes"]] == ["healthy", "degraded"]
    for format in ("table", "markdown", "html"):
        text = run("inspect", "-", f"--format={format}", input=data).stdout
        assert text.index("Needs attention") < text.index("no CPU left") < text.index("observed")
        assert "kwok" not in text


def test_each_reason_strands_only_what_it_should():
    marker = [taint(GPU, "present"), taint("acme.io/soft", effect="PreferNoSchedule")]
    items = [
        node("fine", taints=marker),
        node("team", taints=[taint("acme.io/default-team")]),
        node("memory"),
        node("slots", resources={GPU: "8", "pods": "1"}),
        node("cordoned", taints=[taint("acme.io/a")], unschedulable=True),
        pod("a", {"memory": "511.5Gi", GPU: 3}, nodeName="memory"),
        pod("b", {"cpu": "1500m"}, nodeName="slots", namespace="other"),
    ]
    sql = """select node, free, stranded, stranded_by, free_cpu
        from units inner join nodes on node = name order by node"""
    data = with_usage("-", input=items).stdout_bytes
    assert run("query", "-", sql, "--private", "--format=csv", input=data).stdout.splitlines()[
        1:
    ] == [
        "cordoned,0,0,,0.0",
        "fine,8,0,,64.0",
        "memory,5,5,no memory left,64.0",
        "slots,8,8,no pod slot left,62.5",
        "team,8,8,tainted acme.io/default-team:NoSchedule,64.0",
    ]


def test_a_node_with_fewer_cards_than_it_should_have_needs_attention():
    report = inspected(fault("diff/lost-b.json").read_text())
    [finding] = report["findings"]
    assert "7 cards, where its peers have 8" in finding["message"]
    assert sorted(each["health"] for each in report["nodes"]) == ["degraded", "healthy", "healthy"]

    four = H100 | {"nvidia.com/gpu.count": "4"}
    assert inspected([node("a"), node("smaller", four, {GPU: "4"})])["findings"] == []
    typed = four | {"node.kubernetes.io/instance-type": "p5.48xlarge"}
    assert only_pool([node("a", typed, {GPU: "4"})])[1] == {"fewer-cards"}


@pytest.mark.parametrize(
    ("nodes", "pods", "code"),
    [
        ("cluster-a", "pods-default-namespace", "usage-one-namespace"),
        ("cluster-a", "pods-of-other-cluster", "usage-orphaned"),
        ("cluster-a", "claims-only", "usage-no-pods"),
        ("dra-nodes", "dra-pods-no-claims", "usage-no-claims"),
    ],
)
def test_usage_that_cannot_be_whole_is_warned_of_by_every_later_command(nodes, pods, code):
    taken = with_usage(*(fault(f"usage/{name}.json") for name in (nodes, pods)))
    assert f"warning [{code}]" in taken.stderr
    redacted = run("redact", "-", "-o", "-", input=taken.stdout_bytes).stdout_bytes
    assert f"warning [{code}]" in run("render", "-", "--strict", input=redacted, code=1).stderr
    assert code in json.dumps(inspected(redacted)["findings"])
