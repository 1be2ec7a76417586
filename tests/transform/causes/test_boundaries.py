"""The numbers of an answer, on both sides of each limit."""

import json

import pytest

from support.builders import H100, dump, node, run
from support.incidents import (
    NOW,
    cluster,
    codes,
    controller,
    owned,
    running,
    waiting,
    why,
    with_status,
)
from support.queueing import KUEUE
from support.scenario import GPU, ZONE, pod, taint, thing

IT, WEB = "acme-it", {"app": "acme-web"}


def only(*items):
    [entry] = why(cluster(*items))["stuck"]
    return entry


def pasted(text):
    return json.loads(run("why", "-", "--private", "--format=json", input=text).stdout)


def test_a_shortage_gives_what_is_needed_free_and_offered():
    summary = only(running("a", "acme-gpu", 5), waiting(cards=4))["causes"][0]["summary"]
    assert summary == (
        "It needs 4 nvidia.com/gpu, and 3 of the 8 on acme-gpu are free. "
        "They are held by acme-ml/Pod acme-a (5)."
    )


@pytest.mark.parametrize(("used", "is_refused"), [("2", False), ("3", True)])
def test_a_pod_may_fill_a_quota_exactly(used, is_refused):
    status = {"hard": {f"requests.{GPU}": "4"}, "used": {f"requests.{GPU}": used}}
    quota = thing("v1", "ResourceQuota", "acme-quota", "acme-ml", status=status)
    entry = only(controller("Job", IT, pod("x", {GPU: 2})), quota)
    assert (entry["causes"][0]["code"] == "resource-quota") == is_refused


@pytest.mark.parametrize(("used", "is_hindered"), [("8", False), ("9", True)])
def test_a_node_pool_may_reach_its_limit_exactly(used, is_hindered):
    spec, status = {"limits": {GPU: "16"}}, {"resources": {GPU: used}}
    pool = thing("karpenter.sh/v1", "NodePool", "acme-pool", spec=spec, status=status)
    entry = only(running("a", "acme-gpu", 8), waiting(cards=8), pool)
    assert ("no-scale-up" in [each["code"] for each in entry["causes"]]) == is_hindered


@pytest.mark.parametrize(("max_skew", "is_barred"), [(2, False), (1, True)])
def test_a_spread_may_be_as_uneven_as_its_max_skew(max_skew, is_barred):
    rule = {"maxSkew": max_skew, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread = [rule | {"labelSelector": {"matchLabels": WEB}}]
    entry = only(
        node("acme-a", H100 | {ZONE: "acme-a"}),
        node("acme-b", {ZONE: "acme-b"}, {}),
        running("web", "acme-a", labels=WEB),
        waiting(labels=WEB, topologySpreadConstraints=spread),
    )
    assert (entry["causes"][0]["code"] == "pod-affinity") == is_barred


def test_too_large_gives_the_largest_node():
    small = node("acme-small", H100 | {"nvidia.com/gpu.count": "4"}, {GPU: "4"})
    summary = only(node("acme-large"), small, waiting(cards=9))["causes"][0]["summary"]
    assert summary.endswith("It asks for 9 nvidia.com/gpu, where the most is 8.")


@pytest.mark.parametrize(("replicas", "stuck"), [(1, {}), (2, {IT: ["kubelet-rejected"]})])
def test_a_rejected_pod_is_past_once_its_owner_has_all_its_pods(replicas, stuck):
    owner = controller("ReplicaSet", IT, pod("x", {GPU: 1}), {"replicas": 2}, replicas=replicas)
    rejected = with_status(running("old", "acme-gpu", 1), phase="Failed", reason="OutOfcpu")
    later = with_status(running("new", "acme-gpu", 1), NOW, phase="Running")
    pods = (owned(each, "ReplicaSet", IT) for each in (rejected, later))
    assert codes(why(cluster(owner, *pods))) == stuck


@pytest.mark.parametrize("owner", [None, "Workflow"])
def test_a_replacement_made_in_the_same_second_counts(owner):
    rejected = with_status(running("old", "acme-gpu", 1), phase="Failed", reason="OutOfcpu")
    pods = [rejected, running("new", "acme-gpu", 1)]
    pods = [owned(each, owner, IT) for each in pods] if owner else pods
    assert len(why(cluster(*pods))["stuck"]) == (owner is None)


@pytest.mark.parametrize(("pods", "nodes"), [(2, "1 node"), (3, "2 nodes"), (4, "2 nodes")])
def test_the_nodes_to_add_hold_every_pod(pods, nodes):
    stuck = [owned(waiting(f"{n}", 4), "Job", IT) for n in range(pods)]
    fixes = [each["summary"] for each in only(running("a", "acme-gpu", 8), *stuck)["fixes"]]
    assert fixes == [f"Add {nodes} like acme-gpu to pool h100-80gb-hbm3-8gpu."]


REFUSAL = "5m  Warning  FailedScheduling  pod/acme-it  0/1 nodes are available: 1 Too many pods.\n"
PLACEMENT = (
    "1m  Normal  Scheduled  pod/acme-it  Successfully assigned default/acme-it to acme-gpu\n"
)


def test_a_pasted_refusal_is_past_once_the_pod_is_scheduled():
    assert list(codes(pasted(REFUSAL))) == [IT]
    assert pasted(REFUSAL + PLACEMENT)["stuck"] == []


DESCRIBED = """
Name:         acme-it
Namespace:    acme-ml
Node:         <none>
Status:       Pending
Containers:
  main:
    Limits:
      nvidia.com/gpu:  1
Tolerations:  acme.io/team:NoSchedule{}
"""


@pytest.mark.parametrize(("operator", "is_barred"), [(" op=Exists", False), ("", True)])
def test_a_described_toleration_keeps_its_operator(operator, is_barred, tmp_path):
    (tmp_path / "nodes").write_text(dump([node(taints=[taint("acme.io/team", "acme-a")])]))
    said = run("why", "nodes", "-", "--private", "--format=json", input=DESCRIBED.format(operator))
    assert (codes(json.loads(said.stdout))[IT] == ["taint"]) == is_barred


@pytest.mark.parametrize(("lending", "most"), [({"lendingLimit": 2}, 3), ({}, 5)])
def test_a_cohort_lends_only_up_to_the_lending_limit(lending, most):
    def queue(name, quota):
        flavor = {"name": "acme-flavor", "resources": [{"name": GPU} | quota]}
        groups = [{"coveredResources": [GPU], "flavors": [flavor]}]
        spec = {"namespaceSelector": {}, "cohortName": "acme-all", "resourceGroups": groups}
        return thing(KUEUE, "ClusterQueue", name, spec=spec)

    sets = [{"template": {"spec": pod("x", {GPU: 6})["spec"]}}]
    entry = only(
        thing(KUEUE, "ResourceFlavor", "acme-flavor"),
        queue("acme-own", {"nominalQuota": 1}),
        queue("acme-other", {"nominalQuota": 4} | lending),
        thing(KUEUE, "LocalQueue", "acme-lq", "acme-ml", spec={"clusterQueue": "acme-own"}),
        thing(KUEUE, "Workload", IT, "acme-ml", spec={"queueName": "acme-lq", "podSets": sets}),
    )
    assert f"acme-own can never have more than {most}." in entry["causes"][0]["summary"]
