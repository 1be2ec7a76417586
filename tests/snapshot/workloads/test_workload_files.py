"""A workload file becomes the pods that its controllers would make."""

import json

import pytest

from ghostgpu.snapshot import GhostgpuError
from ghostgpu.snapshot.workloads.files import read_workloads
from support.builders import node, run, saved
from support.scenario import HOST, beside, claiming, pod, request, thing


def controller(kind, **spec):
    template = pod("x", {"cpu": 1}, {"app": "a"})
    return thing("apps/v1", kind, "w", spec={"template": template, **spec})


def expanded(tmp_path, *items, kind="Pod"):
    rows = read_workloads(saved(tmp_path, list(items))).rows
    return [json.loads(row.object) for row in rows if row.kind == kind]


@pytest.mark.parametrize(
    ("workload", "count", "label"),
    [
        (controller("Job"), 1, "batch.kubernetes.io/job-name"),
        (controller("Job", parallelism=4, completions=3), 3, "job-name"),
        (
            controller("Job", parallelism=2, completionMode="Indexed"),
            2,
            "batch.kubernetes.io/job-completion-index",
        ),
        (controller("Deployment", replicas=2), 2, "pod-template-hash"),
        (controller("Deployment", replicas=0), 1, "app"),
        (controller("StatefulSet", replicas=3), 3, "statefulset.kubernetes.io/pod-name"),
        (
            thing("v1", "CronJob", "w", spec={"jobTemplate": controller("Job", parallelism=2)}),
            2,
            "job-name",
        ),
    ],
)
def test_a_controller_makes_its_pods_with_its_labels(workload, count, label, tmp_path):
    pods = expanded(tmp_path, workload)
    assert [each["name"] for each in pods] == [f"w-{index}" for index in range(count)]
    assert all(
        label in each["labels"] and each["spec"]["requests"] == {"cpu": "1"} for each in pods
    )


def test_label_keys_are_merged_and_host_networking_takes_ports(tmp_path):
    job = controller("Job")
    spec = job["spec"]["template"]["spec"]
    spec["affinity"] = beside("podAffinity", HOST, {}, matchLabelKeys=["job-name"])
    spec["hostNetwork"], spec["containers"][0]["ports"] = True, [{"containerPort": 80}]
    [made] = expanded(tmp_path, job)
    assert '{"key": "job-name", "operator": "In", "values": ["w"]}' in json.dumps(made["spec"])
    assert made["spec"]["hostPorts"] == [{"hostPort": 80, "protocol": "TCP"}]


def test_an_exported_pod_and_claim_are_submitted_afresh(tmp_path):
    claim, running = claiming("a", request("c"), nodeName="n1")
    claim["status"] = {
        "allocation": {"devices": {"results": [{"driver": "d", "pool": "p", "device": "x"}]}}
    }
    [pinned] = expanded(tmp_path, running)
    [fresh] = expanded(tmp_path, running | {"status": {"phase": "Succeeded"}})
    assert ("n1" in json.dumps(pinned["spec"]), "node" in pinned) == (True, False)
    assert "n1" not in json.dumps(fresh)
    assert "allocated" not in expanded(tmp_path, claim, running, kind="ResourceClaim")[0]


def test_a_priority_comes_from_the_file_the_case_or_the_default(tmp_path):
    default = thing("v1", "PriorityClass", "usual", value=7, globalDefault=True)
    case = saved(tmp_path, [node(), default, pod("a", nodeName="n1")], "case.json")
    run("snapshot", "--from", case, "--workloads")
    pods = [pod("a"), *(pod(name, priorityClassName=name) for name in ("own", "unknown"))]
    work = saved(tmp_path, [*pods, thing("v1", "PriorityClass", "own", value=9)])
    said = run("redact", "snapshot.parquet", "-f", work, "-o", "x").stderr
    assert "warning [priority-class-unknown]: 1 pod(s)" in said
    rows = run("query", "x", "select state, priority from pods order by all", "--format=csv").stdout
    assert rows.split()[1:] == ["pending,0", "pending,7", "pending,9", "running,0"]


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (thing("v1", "Service", "w"), "holds no pod"),
        (controller("Job", parallelism="many"), "parallelism many is not a count"),
        (controller("Job", parallelism=10**6), "more than 10,000 pods"),
        (thing("v1", "Job", "w"), 'Job "w": spec.template is missing'),
        (pod("a", {"memory": "8 GB"}), 'limits.memory is "8 GB", which is not a quantity'),
        (pod("a", tolerations={"key": "a"}), "spec.tolerations must be a list"),
    ],
)
def test_a_question_that_would_be_misread_is_refused(item, cause, tmp_path):
    with pytest.raises(GhostgpuError, match=cause):
        expanded(tmp_path, item)
