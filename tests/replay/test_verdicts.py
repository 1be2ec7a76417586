"""Small clusters on which it is easy to be confidently wrong."""

import json

import pytest

from ghostgpu.snapshot.model import phrases
from support.builders import PRIVATE, fault, run, saved
from support.incidents import cluster, running, waiting
from support.scenario import GPU, pod


def arguments(name):
    workload = fault(f"verdicts/{name}.pod.json")
    return [fault(f"verdicts/{name}.json"), *(["-f", workload] if workload.exists() else [])]


def answer(command, *more):
    return json.loads(run(command, *more, "--format=json").stdout)


def by_name(command, *more):
    return {each["name"]: each for each in answer(command, *more, "--real-names")["pods"]}


@pytest.fixture
def replayed(binaries):
    return lambda *more: by_name("replay", *more, f"--binaries={binaries}")


# By pod, its outcome and whether that is the source's.
OUTCOMES = {
    "extended-resource-toleration": {"acme-new": ("bound", None)},
    "daemonset-before-132": {"acme-device-plugin": ("pending", True)},
    "volume-error-steals": {"acme-a": ("bound", False), "acme-b": ("pending", True)},
    "age-order": {"acme-z-old": ("bound", None), "acme-a-new": ("pending", None)},
    "foreign-nomination": {"acme-q": ("bound", None)},
    "left-out-counted-as-differing": {"acme-q": ("left-out", None)},
    "other-equals-other": {"acme-q": ("pending", False)},
    "deallocation-race": {"acme-q": ("bound", None)},
    "binding-conditions": {"acme-q": ("waiting", None), "acme-other": ("pending", True)},
    "mismatch-label-keys": {"acme-new": ("bound", None)},
    "sidecar-port": {"acme-q": ("pending", True)},
    "claim-deleting": {"acme-q": ("left-out", None)},
    "implicit-extended-resource": {"acme-q": ("bound", None)},
    "node-name-bypasses": {"acme-debug": ("bound", None)},
    "taint-rule-no-selector": {"acme-q": ("pending", True)},
    "second-profile": {"acme-big": ("pending", True)},
    "resize-137": {"acme-q": ("bound", None)},
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_replay_gives_the_real_outcome(name, replayed):
    found = replayed(*arguments(name))
    assert {key: (v["outcome"], v["reproduced"]) for key, v in found.items()} == OUTCOMES[name]


@pytest.mark.parametrize(
    ("name", "fits"),
    [
        ("extended-resource-toleration", True),
        ("foreign-nomination", True),
        ("node-name-bypasses", True),
        ("resize-137", True),
        ("sidecar-port", False),
        ("workload-ref", None),
        ("implicit-extended-resource", None),
    ],
)
def test_fit_is_right_or_undecided(name, fits):
    assert [each["fits"] for each in answer("fit", *arguments(name))["pods"]] == [fits]


def test_before_137_a_resize_holds_the_larger_of_each_container():
    text = fault("verdicts/resize-137.json").read_text().replace("v1.37.2", "v1.36.2")
    assert "does not fit" in run("fit", "-", input=text).stdout


def test_a_toleration_that_people_wrote_is_not_taken_for_admissions(tmp_path):
    items = json.loads(fault("verdicts/extended-resource-toleration.json").read_text())["items"]
    for item in items:
        item.get("spec", {}).get("tolerations", []).reverse()
    asked = arguments("extended-resource-toleration")[1:]
    assert answer("fit", saved(tmp_path, items), *asked)["pods"][0]["fits"] is False


def test_phrases_are_those_of_the_sources_release():
    [found] = answer("fit", *arguments("daemonset-before-132"))["pods"]
    assert found["reasons"] == {"Insufficient cpu": 1}


def test_every_phrase_is_known_and_the_rest_are_shown_only_in_private():
    lines = fault("verdicts/phrases.txt").read_text().splitlines()
    assert [line for line in lines if phrases.scheduler_phrase(line).meaning == "other"] == []
    run("snapshot", "--from", *arguments("private-loses-message"), "--workloads", "-o", "raw")
    shown = run("inspect", "raw", "--private", "--format=json").stdout
    assert "CEL runtime error" in shown
    assert '"other"' not in shown
    assert not PRIVATE.search(run("inspect", "raw", "--format=json").stdout)


def test_a_nominated_pod_is_not_always_preempting():
    run("snapshot", "--from", *arguments("nominated-not-preempting"), "--workloads", "-o", "raw")
    assert {each["state"] for each in answer("inspect", "raw")["pending"]} == {"pending"}


def test_features_that_no_pod_needs_cost_no_warning(binaries):
    said = run("replay", *arguments("declared-features-warning"), f"--binaries={binaries}")
    assert "feature-not-in-release" not in said.stderr


def test_each_preemptor_has_its_own_victims(replayed):
    found = replayed(*arguments("victims-union"))
    assert len(found["acme-a"]["victims"]) == 1
    assert len(found["acme-b"]["victims"]) >= 4


def test_an_outcome_that_hangs_on_chance_says_so(replayed):
    found = replayed(*arguments("compete"))
    assert [name for name, each in found.items() if "random" in str(each["caveats"])] == [
        "acme-big"
    ]


def test_a_private_profile_is_found_under_its_alias(replayed, tmp_path):
    config = ["--scheduler-config", fault("verdicts/second-profile.config.json")]
    items = json.loads(fault("verdicts/second-profile.json").read_text())["items"]
    for item in (each for each in items if each["kind"] == "Node"):
        item["metadata"]["labels"]["acme.com/pool"] = (
            f"acme-{'ab'[item['metadata']['name'] < 'acme-2']}"
        )
    asked = saved(tmp_path, [pod(name, {GPU: 8}, schedulerName="acme-gpu") for name in "ab"], "f")
    found = replayed(saved(tmp_path, items), "-f", asked, *config)
    assert [(v["node"], v["caveats"]) for v in found.values()] == [("acme-2", []), (None, [])]


def test_a_pod_that_binds_only_here_spoils_no_other_verdict(replayed, tmp_path):
    stale = waiting("a", 8, said="0/1 nodes are available: 1 node(s) were unschedulable.")
    short = waiting("b", 8, {"cpu": 8}, said="0/1 nodes are available: 1 Insufficient cpu.")
    dump = saved(tmp_path, cluster(running("r", "acme-gpu", 0, {"cpu": 60}), stale, short))
    found = replayed(dump)
    assert (found["acme-a"]["outcome"], found["acme-b"]["reproduced"]) == ("bound", True)


def test_a_pod_that_redact_added_spoils_no_other_verdict(binaries, tmp_path):
    short = waiting("b", 8, {"cpu": 8}, said="0/1 nodes are available: 1 Insufficient cpu.")
    dump = saved(tmp_path, cluster(running("r", "acme-gpu", 0, {"cpu": 60}), short))
    run("redact", dump, "-f", saved(tmp_path, [pod("new", {GPU: 8})], "f"), "-o", "case.zip")
    found = answer("replay", "case.zip", f"--binaries={binaries}")["pods"]
    assert {(v["outcome"], v["reproduced"]) for v in found} == {("bound", None), ("pending", True)}
