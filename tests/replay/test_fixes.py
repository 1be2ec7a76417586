"""Each fix is verified on the copy, and then its command is run on a real source."""

import json
from pathlib import Path

import pytest

from support.builders import run
from support.control_plane import wait_for
from support.manual import Shell
from support.queueing import KUEUE
from support.scenario import GPU, HOST, beside, taint, thing
from support.sources import budget, host, job, server, settle, split


def fixes(plane, *flags):
    source = ["--kubeconfig", plane.kubeconfig, "--private", "--format=json"]
    [entry] = json.loads(run("why", *source, *flags).stdout)["stuck"]
    return entry["fixes"]


@pytest.fixture
def source(managed):
    managed.create([thing("v1", "Namespace", "acme-ml")])
    return managed


@pytest.fixture
def verify(binaries):
    return ["--verify", f"--binaries={binaries}"]


def shell(plane):
    return Shell(Path.cwd(), [plane.kubeconfig], [Path(plane.paths["kubectl"]).parent])


@pytest.mark.parametrize(
    ("state", "word"),
    [
        ({"unschedulable": True}, "uncordon"),
        ({"taints": [taint("acme.io/team", "a")]}, "tolerations"),
        ({"taints": [taint("acme.io/team", "a"), taint("acme.io/new")]}, "taint node"),
    ],
)
def test_a_closed_node_is_opened(state, word, source, verify):
    source.create([host(1, **state), job("stuck", 8)])
    settle(source, 0, 1)
    [fix] = [each for each in fixes(source, *verify) if word in each["command"]]
    assert fix["verified"] is True
    shell(source)(fix["command"])
    settle(source, 1)


def test_a_moved_pod_does_not_come_back(source, verify):
    # Its replacement prefers the node that it left, and goes before the stuck pod.
    home = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["acme-1"]}]}
    preferred = [{"weight": 100, "preference": home}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    split(source, affinity=affinity)
    source.create([budget("b", minAvailable=1), job("stuck", 8)])
    settle(source, 2, 1)
    found = fixes(source, *verify)
    assert [each["verified"] for each in found] == [True] * 3
    [move] = [each for each in found if each["command"]]
    assert "from acme-1 to acme-2" in move["summary"]
    with source.kubelets():
        shell(source)(move["command"])
    settle(source, 3)
    assert not any(each["spec"].get("taints") for each in source.list("Node"))


def test_a_move_that_the_scheduler_will_not_make_is_not_verified(source, verify):
    split(source, affinity=beside("podAntiAffinity", HOST, {"app": "acme-b"}))
    source.create([job("stuck", 8)])
    settle(source, 2, 1)
    found = {each["summary"].split()[0]: each for each in fixes(source, *verify)}
    verified = {word: each["verified"] for word, each in found.items()}
    assert verified == {"Ask": True, "Move": False, "Add": True}
    assert found["Move"]["trial"].endswith("with no place")


def test_a_move_that_a_budget_forbids_is_shown_as_blocked(source, verify):
    split(source)
    source.create([budget("a", minAvailable=1), budget("b", maxUnavailable=0), job("stuck", 8)])
    settle(source, 2, 1)
    last = fixes(source, *verify)[-1]
    assert last["blocked_by"] == "acme-ml/acme-a-budget"
    assert (last["command"], last["verified"]) == (None, False)


def test_a_resource_quota_is_raised_by_what_it_lacks(source, verify):
    limit = {"hard": {f"requests.{GPU}": "3"}}
    source.create([host(1), thing("v1", "ResourceQuota", "acme-limit", "acme-ml", spec=limit)])
    wait_for(lambda: source.list("ResourceQuota")[0]["status"].get("used"), "the quota's status")
    source.create([job("fine", 2)])
    settle(source, 1)
    source.create([job("stuck", 4)])
    wait_for(lambda: "exceeded quota" in str(source.list("Event")), "the quota's refusal")
    [fix] = fixes(source, *verify)
    assert (fix["verified"], fix["summary"][-6:]) == (True, " to 6.")
    shell(source)(fix["command"])
    settle(source, 2)


def test_a_kueue_quota_is_raised_by_what_it_lacks(site, with_queues):
    site = site("kueue", 0)
    flavor = {"name": "acme-a", "resources": [{"name": GPU, "nominalQuota": 3}]}
    groups = [{"coveredResources": [GPU], "flavors": [flavor]}]
    spec = {"namespaceSelector": {}, "resourceGroups": groups}
    local = thing(KUEUE, "LocalQueue", "acme-own", "acme-ml", spec={"clusterQueue": "acme-own"})
    site.plane.create([thing(KUEUE, "ClusterQueue", "acme-own", spec=spec), local])
    wait_for(lambda: str(site.plane.list("ClusterQueue")).count("Can admit") == 5, "the queue")
    asked = {"queue": "acme-own", "cards": 2, "is_urgent": False}
    assert site.submit(asked | {"name": "fine", "pods": 1}) is None
    assert site.submit(asked | {"name": "stuck", "pods": 2})
    [fix] = fixes(site.plane, "--verify", *with_queues)
    assert (fix["verified"], " to 6 " in fix["summary"]) == (True, True), fix
    shell(site.plane)(fix["command"])
    wait_for(lambda: "admission" in site.get(site.made["stuck"][0])["status"], "its admission")


def test_a_drain_leaves_pending_what_was_foretold(source, binaries):
    source.create([host(1), server("a", 2, replicas=4)])
    settle(source, 4)
    source.create([host(2), server("b", 3), budget("a", maxUnavailable=3)])
    settle(source, 5)
    run("snapshot", "--kubeconfig", source.kubeconfig, "--workloads", "-o", "before")
    said = run("replay", "before", f"--binaries={binaries}", "--drain=acme-1", "--format=json")
    effects = json.loads(said.stdout)["effects"]
    assert [len(effects[each]) for each in ("moved", "unplaced", "blocked")] == [2, 2, 0]
    with source.kubelets():
        source.kubectl("drain", "acme-1", "--timeout=60s")
    settle(source, 3, len(effects["unplaced"]))
