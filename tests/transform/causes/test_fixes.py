"""The fixes that are offered, and their numbers."""

import json

import pytest

from support.builders import PRIVATE, fault, node, run
from support.incidents import cluster, owned, running, waiting, why
from support.scenario import taint


def fixes(*items):
    [entry] = why(cluster(*items))["stuck"]
    return [each["summary"] for each in entry["fixes"]]


@pytest.mark.parametrize(
    ("owner", "is_moved"),
    [
        ("ReplicaSet", True),
        ("StatefulSet", True),
        ("Job", False),
        ("PyTorchJob", False),
        ("Workflow", False),
        ("DaemonSet", False),
        (None, False),
    ],
)
def test_only_a_pod_that_is_surely_replaced_is_moved(owner, is_moved):
    holders = [running(name, f"acme-{name}", 4) for name in "ab"]
    holders = [owned(each, owner, "acme-x") for each in holders] if owner else holders
    found = fixes(
        node("acme-a"), node("acme-b"), *holders, owned(waiting(cards=8), "Job", "acme-y")
    )
    assert found[0].startswith("Move 1 pod: acme-ml/acme-a from acme-a to acme-b.") == is_moved
    assert sum(each.startswith("Move") for each in found) == is_moved


def split(change=lambda pod: None, *, to=None, **spec):
    """The one pod that could be moved, after `change`."""
    holder = owned(running("a", "acme-a", 4, **spec), "ReplicaSet", "acme-x")
    change(holder["metadata"])
    nodes = node("acme-a"), to or node("acme-b")
    return fixes(*nodes, holder, running("b", "acme-b", 4), waiting(cards=8))


def test_a_move_comes_first_with_its_cost_and_a_smaller_request_last():
    assert [each.split()[0] for each in split()] == ["Move", "Add", "Ask"]
    assert split()[0].endswith("That restarts it, in acme-ml/ReplicaSet acme-x.")


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("annotations", "karpenter.sh/do-not-disrupt", "true"),
        ("annotations", "karpenter.sh/do-not-disrupt", "30m"),
        ("annotations", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        ("annotations", "scheduling.k8s.io/group-name", "acme-gang"),
        ("labels", "kueue.x-k8s.io/queue-name", "acme-q"),
    ],
)
def test_a_pod_that_asks_to_stay_or_is_in_a_group_is_not_moved(part, key, value):
    assert "Move" not in str(split(lambda metadata: metadata[part].update({key: value})))


def test_no_move_of_a_higher_priority_or_to_a_node_that_is_not_well():
    assert "Move" not in str(split(priority=5))
    ailing = node("acme-b")
    ailing["status"]["conditions"].append({"type": "XidCriticalError", "status": "True"})
    assert "Move" not in str(split(to=ailing))


def answered(name, *flags):
    said = run("why", fault(name), "--format=json", *flags)
    return json.loads(said.stdout)["stuck"]


@pytest.mark.parametrize(
    "name",
    [
        "commands/move-job-backoff0.json",
        "commands/move-argo-step.json",
        "commands/move-tolerates-all.json",
        "commands/move-fails-the-job.json",
        "commands/move-evicts-a-workflow-step.json",
        "what-if/backofflimit.parquet",
    ],
)
def test_no_move_that_could_do_harm(name):
    found = [fix for each in answered(name, "--private") for fix in each["fixes"]]
    assert found and not any("--evict" in fix["changes"] for fix in found)


@pytest.mark.parametrize("flags", [[], ["--private"]])
@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("spot-taint", "about to be removed"),
        ("taint-karpenter-disrupted", "about to be removed"),
        ("cordon-nvsentinel", "quarantined"),
    ],
)
def test_no_fix_undoes_what_a_controller_is_doing(name, state, flags):
    [entry] = answered(f"commands/{name}.json", *flags)
    assert entry["causes"][0]["summary"].endswith(f"That node is {state}.")
    assert [fix["command"].split()[1] for fix in entry["fixes"]] == ["describe"]


@pytest.mark.parametrize(
    ("state", "is_opened"),
    [
        ("drain-required", False),
        ("upgrade-failed", False),
        ("upgrade-required", True),
        ("upgrade-done", True),
    ],
)
def test_a_node_is_not_uncordoned_in_a_driver_upgrade(state, is_opened):
    host = node(unschedulable=True)
    host["metadata"]["labels"]["nvidia.com/gpu-driver-upgrade-state"] = state
    [only] = fixes(host, waiting())
    assert only.endswith("That frees 8 nvidia.com/gpu for any pod.") == is_opened


def test_the_taint_of_a_move_that_was_cut_short_is_known():
    [entry] = why(cluster(node(taints=[taint("ghostgpu.dev/reserved")]), waiting()))["stuck"]
    assert "one of ghostgpu's moves left" in entry["causes"][0]["summary"]
    assert [each["command"] for each in entry["fixes"]] == [
        "kubectl taint node n1 ghostgpu.dev/reserved-"
    ]


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("cap-16-gang", [], ["Add 1 node like"]),
        ("quota-too-little", [], ["requests.nvidia.com/gpu to 12."]),
        ("quota-fix-too-small", [], ["requests.nvidia.com/gpu to 6."]),
        ("squared-quota", ["-f", fault("commands/job-of-8.yaml")], ["gpu to 12."]),
        ("two-quota-fixes", [], ["gpu to 13. That serves all 2 workloads"] * 2),
        ("tolerate-in-a-jobs-template", [], ["make the Job again"]),
    ],
)
def test_a_figure_is_for_the_whole_workload_and_the_whole_report(name, flags, said):
    entries = answered(f"commands/{name}.json", "--private", *flags)
    for entry, text in zip(entries, said, strict=True):
        assert text in entry["fixes"][0]["summary"]


def test_a_cronjobs_suspended_job_is_resumed_and_not_the_cronjob():
    [entry] = answered("commands/cronjob-suspended.json", "--private")
    assert " job/acme-nightly-" in entry["fixes"][0]["command"]


def test_old_pods_that_repel_the_new_one_are_a_rollout():
    [entry] = answered("what-if/page.parquet", "--private", "--only=deployment/guard")
    assert entry["causes"][0]["code"] == "rollout"


@pytest.mark.parametrize("form", ["table", "json", "markdown", "html"])
def test_an_unknown_fields_name_stays_off_standard_output(form):
    asked = ["-f", fault("commands/unknown-field.yaml"), f"--format={form}"]
    said = run("why", "-", *asked, input=[node()])
    assert ("acmeField" in said.stderr, bool(PRIVATE.search(said.stdout))) == (True, False)


def test_a_page_with_kept_names_says_that_it_is_private():
    said = run("why", fault("commands/spot-taint.json"), "--keep=*", "--format=html").stdout
    assert "do not share" in said


def test_an_empty_node_that_is_cordoned_and_tainted_comes_before_any_move():
    [entry] = answered("what-if/page.parquet", "--private", "--only=job/pretrain-resume")
    assert entry["fixes"][0]["changes"][::2] == ["--uncordon", "--untaint"]
