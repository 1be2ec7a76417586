"""`fit` gives the scheduler's verdict or none, and says more than the scheduler does."""

import json
import random

import pytest

from support import scenario
from support.builders import (
    DEMO,
    EXAMPLES,
    H100,
    case,
    device_class,
    failure,
    fault,
    node,
    run,
    saved,
)
from support.draws import draw_node, draw_pod
from support.scenario import CLIQUE, GPU, TEAM, counted_phrases, pod, settle, taint, thing


def fitted(file, *flags):
    return json.loads(run("fit", file, "--format=json", "--private", *flags).stdout)


@pytest.fixture
def ask(tmp_path):
    def answer(cluster, *workload, flags=()):
        question = saved(tmp_path, list(workload), "question")
        [found] = fitted(saved(tmp_path, cluster), "-f", question, *flags)["pods"]
        return found

    return answer


def fill(source, item, count):
    """Submit one copy more than should fit. Returns how many were placed, and a refusal."""
    labels = item["metadata"]["labels"] | {"role": "probe"}
    metadata = [{"name": f"probe-{number}", "labels": labels} for number in range(count + 1)]
    source.create(item | {"metadata": each} for each in metadata)
    probes = [each for each in settle(source) if "role" in each["metadata"]["labels"]]
    refused = [each for each in probes if not each["spec"].get("nodeName")]
    source.remove("Pod", "role=probe")
    return len(probes) - len(refused), refused and refused[0]["status"]["conditions"][0]["message"]


@pytest.mark.parametrize("seed", range(2))
def test_every_verdict_is_the_real_schedulers(seed, source, tmp_path):
    generator = random.Random(seed)
    hosts = [f"acme-{number}" for number in range(10)]
    source.create(draw_node(generator, name) for name in hosts)
    tenants = [draw_pod(generator, f"t{n}", hosts, is_sociable=False) for n in range(16)]
    source.create(
        each | {"spec": each["spec"] | {"nodeName": generator.choice(hosts)}} for each in tenants
    )
    run("snapshot", "--kubeconfig", source.kubeconfig, "--workloads")
    probes = {
        f"acme-{n}": draw_pod(generator, str(n), hosts, is_sociable=n % 8 == 0) for n in range(48)
    }
    flags = ["-f", saved(tmp_path, list(probes.values())), "--format=json", "--real-names"]
    answers = json.loads(run("fit", "snapshot.parquet", *flags).stdout)["pods"]
    assert {each["fits"] for each in answers} == {True, False, None}
    for answer in answers:
        placed, message = fill(source, probes[answer["name"]], answer["copies"])
        assert placed <= answer["copies"] if answer["fits"] is None else placed == answer["copies"]
        if answer["fits"] is False:
            expected = message.replace("acme.io/fpga", "redacted.example/resource-0001")
            assert answer["reasons"] == counted_phrases(expected), answer["name"]


def test_the_pending_pods_of_a_real_cluster_get_its_reasons_or_no_verdict(source):
    scenario.build(source)
    run("snapshot", "--kubeconfig", source.kubeconfig, "--workloads")
    said = scenario.source_verdicts(source)
    answers = {each["name"]: each for each in fitted("snapshot.parquet")["pods"]}
    undecided = {name: each["undecided"] for name, each in answers.items() if each["fits"] is None}
    assert undecided.pop("acme-repelled") == ["pod anti-affinity"]
    assert undecided.pop("acme-spread") == ["topology spread"]
    assert list(undecided.values()) == [["claims"]] * 6
    decided = {name: each["reasons"] for name, each in answers.items() if each["fits"] is not None}
    assert decided == {name: said[name] for name in decided}
    in_the_way = {"node": "acme-b1.acme.internal", "pods": ["acme-ml/acme-batch"]}
    assert in_the_way in answers["acme-preemptor"]["in_the_way"]


def test_the_example_is_explained_pool_by_pool():
    text = " ".join(run("fit", EXAMPLES / "case.zip").stdout.split())
    assert "h100-80gb-hbm3-8gpu: 17 nvidia.com/gpu free, at most 6 on one node" in text
    assert "6 nodes lack only a toleration for dedicated=value-0001:NoSchedule" in text
    assert "Undecided claims; `ghostgpu replay`" in text


def test_the_nearest_misses_lack_least_and_could_ever_fit(ask):
    team = [taint(TEAM, "a")]
    cluster = [
        node("tainted", taints=team),
        node("cordoned", taints=[taint("node.kubernetes.io/unschedulable")], unschedulable=True),
        node("both", taints=team, unschedulable=True),
        node("small", resources={GPU: "4"}),
    ]
    assert ask(cluster, pod("a", {GPU: 8}))["nearest"] == [
        {"lacks": ["uncordoning"], "nodes": ["cordoned"]},
        {"lacks": [f"a toleration for {TEAM}=a:NoSchedule"], "nodes": ["tainted"]},
    ]


def test_only_lower_pods_that_hold_what_is_lacking_are_in_the_way(ask):
    cluster = [
        *(node(name) for name in "ab"),
        pod("low", {GPU: 8}, nodeName="a", priority=-1),
        pod("harmless", {"cpu": 1}, nodeName="a", priority=-1),
        pod("low-2", {GPU: 4}, nodeName="b", priority=-1),
        pod("equal", {GPU: 4}, nodeName="b"),
    ]
    assert ask(cluster, pod("new", {GPU: 8}))["in_the_way"] == [
        {"node": "a", "pods": ["acme-ml/acme-low"]}
    ]


def test_a_gang_is_counted_within_each_domain(tmp_path):
    racks = [node(f"n{n}", H100 | {"acme.io/rack": f"acme-{n // 3}"}) for n in range(5)]
    job = thing("batch/v1", "Job", "j", spec={"parallelism": 4, "template": pod("x", {GPU: 8})})
    flags = [saved(tmp_path, racks), "-f", saved(tmp_path, [job], "job"), "--within=acme.io/rack"]
    assert fitted(*flags)["pods"][0]["domains"] == [
        {"value": "acme-0", "nodes": 3, "copies": 3},
        {"value": "acme-1", "nodes": 2, "copies": 2},
    ]
    text = run("fit", *flags).stdout
    assert "at most 3 within one redacted.example/key-0001, so the 4 do not fit in one" in text
    assert "no node has the label" in failure("fit", DEMO, "--gpus=1", "--within=acme.io/none")


def test_it_says_what_it_knew_of_the_load():
    run("snapshot", "--from", DEMO, "--from", EXAMPLES / "demo-pods.json", "--usage", "-o", "usage")
    found = [fitted(file, "--gpus=8") for file in (DEMO, "usage", EXAMPLES / "case.zip")]
    assert [(each["basis"], each["pods"][0]["copies"]) for each in found] == [
        ("empty", 7),
        ("usage", 0),
        ("workloads", 0),
    ]
    assert "--gpus N" in failure("fit", DEMO)


def test_gpus_are_those_of_the_fleets_vendor(tmp_path):
    [found] = fitted(saved(tmp_path, case("amd-mi300x-vf-no-product-name")), "--gpus=1")["pods"]
    assert (found["requests"], found["fits"]) == ({"amd.com/gpu": "1"}, True)


def test_what_a_node_cannot_settle_is_never_guessed(ask, tmp_path):
    hermit = pod(
        "hermit", nodeName="n1", affinity=scenario.beside("podAntiAffinity", CLIQUE, {"a": "b"})
    )
    served = device_class("c", "true", extendedResourceName="acme.io/card")
    cluster = [node(), hermit, served]
    for item, undecided in (
        (pod("a", {}, {"a": "c"}), []),
        (pod("a", {}, {"a": "b"}, namespace="other"), []),
        (pod("a", {}, {"a": "b"}), ["anti-affinity of running pods"]),
        (pod("a", {"acme.io/card": 1}), ["claims"]),
        (pod("a", volumes=[{"ephemeral": {}}]), ["volumes"]),
    ):
        found = ask(cluster, item)
        assert (found["undecided"], found["fits"]) == (undecided, None if undecided else True)
    run("snapshot", "--from", saved(tmp_path, cluster), "--usage")
    port = saved(tmp_path, [pod("a", ports=[{"hostPort": 80}])])
    assert fitted("snapshot.parquet", "-f", port)["pods"][0]["undecided"] == ["host ports"]


def test_gpus_cannot_stand_for_a_claim():
    said = failure("fit", "-", "--gpus=1", input=case("mock-dra-whole-gpus"))
    assert "Give a workload with -f" in said


def test_a_pod_that_fits_now_is_told_what_the_source_said():
    stale = scenario.judged(scenario.pod("a"), "0/1 nodes are available: 1 Insufficient cpu.")
    said = run("fit", "-", input=[node(), stale]).stdout
    assert "the source refused it: 1 Insufficient cpu" in said


@pytest.mark.parametrize(("effect", "fits"), [("NoSchedule", True), ("NoExecute", False)])
def test_a_pods_own_toleration_keeps_admission_from_adding_one(effect, fits, tmp_path):
    key = "node.kubernetes.io/not-ready"
    fleet = saved(tmp_path, [node(taints=[taint(key, effect="NoExecute")])])
    own = {"key": key, "value": "other", "effect": effect}
    asked = saved(tmp_path, [pod("a", {GPU: 1}, tolerations=[own])], "pod.json")
    said = run("fit", fleet, "-f", asked, "--format=json").stdout
    assert json.loads(said)["pods"][0]["fits"] is fits


@pytest.mark.parametrize("flags", [["--gpus=8"], ["--gpus=1", "--product=h200"]])
def test_shares_are_not_cards_and_cards_that_need_a_claim_are_not_ruled_out(flags):
    said = run("fit", fault("what-if/l4-and-dra.parquet"), *flags, "--format=json")
    [found] = json.loads(said.stdout)["pods"]
    assert (found["fits"], found["copies"]) == (None, 0)
    assert "8 devices are free by DRA" in found["caveats"][-1]
