"""`-f` answers for the workload that was written, or says that it cannot."""

import json

import pytest
import yaml

from support.builders import PRIVATE, failure, fault, node, run, saved
from support.incidents import cluster, running
from support.scenario import GPU, HOST, ZONE, pod, requiring, taint, thing

FLEET = fault("fleet.json")


def asked(workload, fleet=FLEET):
    if not hasattr(workload, "exists"):
        workload = fault(f"workloads/{workload}.yaml")
    result = run("fit", fleet, "-f", workload, "--format=json", "--private")
    return json.loads(result.stdout)


def wholes(answer):
    return [(each["kind"], each["pods"], each["fits"]) for each in answer["workloads"]]


def warnings(answer):
    return {f["code"]: f["message"] for f in answer["findings"] if f["severity"] == "warning"}


@pytest.mark.parametrize(
    ("name", "expected", "warned"),
    [
        ("raycluster", [("RayCluster", 5, False)], []),
        ("pytorchjob", [("PyTorchJob", 4, False)], []),
        ("jobset", [("JobSet", 4, False)], []),
        ("vcjob", [("Job", 4, False)], []),
        ("trainjob", [("TrainJob", 2, False)], ["template-elsewhere"]),
        ("isvc", [("InferenceService", 1, False)], ["template-elsewhere"]),
        ("lws-and-router", [("Deployment", 1, True), ("LeaderWorkerSet", 4, False)], []),
        (
            "custom-and-router",
            [("Deployment", 1, True), ("AcmeTrainingRun", 1, True)],
            ["template-guessed"],
        ),
        ("helm-daemonset", [("DaemonSet", 1, False), ("Deployment", 1, True)], ["field-unknown"]),
        ("same-name", [("Job", 1, False), ("Deployment", 1, True)], []),
        ("helm-dry-run", [("Deployment", 3, True)], []),
        ("kueue-job", [("Job", 2, None)], []),
        ("job-4x6", [("Job", 4, False)], []),
        ("node-name-and-affinity", [("Pod", 1, False)], []),
        ("typo-limit", [("Pod", 1, True)], ["field-unknown"]),
    ],
)
def test_every_workload_of_a_file_is_judged_as_a_whole(name, expected, warned):
    answer = asked(name)
    assert [each[1:] for each in wholes(answer)] == [each[1:] for each in expected]
    assert list(warnings(answer)) == warned
    assert not PRIVATE.search(run("fit", FLEET, "-f", fault(f"workloads/{name}.yaml")).output)


@pytest.mark.parametrize(
    ("name", "field"),
    [("typo-limit", "spec.containers.0.resources.limit"), ("typo-selector", "spec.nodeselector")],
)
def test_an_unknown_field_is_named_and_goes_into_no_file(name, field, tmp_path):
    assert field in warnings(asked(name))["field-unknown"]
    listed = run("redact", FLEET, "-f", fault(f"workloads/{name}.yaml"), "--review", "-o", "x")
    assert field not in listed.stdout + run("why", "x").output


def sized(**resources):
    return {"containers": [{"name": "a", "resources": resources}]}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (sized(limits={GPU: "0.5"}), f"resources.limits.{GPU} must be a whole"),
        (sized(limits={GPU: 1}, requests={GPU: 8}), f"requests.{GPU} must be equal"),
        (sized(requests={GPU: 1}), f"limits.{GPU} must be set"),
        (sized(limits={"cpu": 1}, requests={"cpu": 2}), "requests.cpu must not be above"),
        (sized(limits={"gpu": 1}), "limits.gpu is no resource"),
        (sized(limits={"cpu": -1}), "limits.cpu is"),
        ({"nodeSelector": {"a": True}}, "spec.nodeSelector.a must be text"),
        ({"nodeSelector": {"a": "NVIDIA H100"}}, "nodeSelector.a is not a valid label"),
        ({"tolerations": {"key": "a"}}, "spec.tolerations must be a list"),
        ({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}, "tolerations.0"),
        ({"tolerations": [{"key": "a", "effect": "Noschedule"}]}, "tolerations.0.effect"),
        ({"affinity": requiring(("a", "In"))}, "a In cannot have 0"),
    ],
)
def test_what_the_server_refuses_is_refused_by_its_field(spec, field, bare, tmp_path):
    item = pod("a", namespace="default")
    item["spec"] |= spec
    item["spec"]["containers"][0]["image"] = "a"
    (tmp_path / "f").write_text(yaml.safe_dump(item))
    assert field in failure("fit", FLEET, "-f", "f")
    assert bare.send("POST", "/api/v1/namespaces/default/pods?dryRun=All", item).status in (
        400,
        422,
    )


def template(cards, **spec):
    return {"spec": pod("x", {GPU: cards}, **spec)["spec"]}


def torch(*roles):
    specs = {f"R{n}": {"replicas": count, "template": t} for n, (count, t) in enumerate(roles)}
    return thing("kubeflow.org/v1", "PyTorchJob", "acme-x", spec={"pytorchReplicaSpecs": specs})


@pytest.mark.parametrize(
    ("roles", "fits"),
    [
        ([(2, template(6)), (2, template(2))], True),
        ([(2, template(6)), (1, template(3))], None),
        ([(2, template(6)), (1, template(5))], False),
        ([(2, template(6)), (3, template(2))], False),
    ],
)
def test_unlike_roles_must_fit_side_by_side(roles, fits, tmp_path):
    answer = asked(saved(tmp_path, [torch(*roles)], "f"), saved(tmp_path, [node("a"), node("b")]))
    assert all(each["fits"] for each in answer["pods"])
    assert [each["fits"] for each in answer["workloads"]] == [fits]


@pytest.mark.parametrize(("label", "fits"), [(ZONE, True), (HOST, False)])
def test_a_required_topology_counts(label, fits, tmp_path):
    part = template(8) | {
        "metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": label}}
    }
    nodes = saved(tmp_path, [node(name, {ZONE: "acme-a"}) for name in "ab"])
    assert wholes(asked(saved(tmp_path, [torch((2, part))], "f"), nodes))[0][2] is fits


@pytest.mark.parametrize(
    ("kind", "version", "spec", "pods"),
    [
        (
            "MPIJob",
            "kubeflow.org/v2beta1",
            {"mpiReplicaSpecs": {r: {"template": template(1)} for r in ("Launcher", "Worker")}},
            1,
        ),
        (
            "RayJob",
            "ray.io/v1",
            {
                "rayClusterSpec": {
                    "workerGroupSpecs": [
                        {"replicas": 9, "maxReplicas": 3, "numOfHosts": 2, "template": template(1)}
                    ]
                }
            },
            6,
        ),
        (
            "Workflow",
            "argoproj.io/v1alpha1",
            {
                "templates": [
                    {"name": "a", "container": {"resources": {"limits": {GPU: 1}}}},
                    {"name": "b", "dag": {}},
                ]
            },
            1,
        ),
        ("Notebook", "acme.io/v1", {"parts": [{"replicas": 3, "podTemplate": template(1)}]}, 3),
    ],
)
def test_counts_are_the_frameworks(kind, version, spec, pods, tmp_path):
    assert len(asked(saved(tmp_path, [thing(version, kind, "acme-x", spec=spec)]))["pods"]) == pods


def test_a_runtime_class_adds_its_overhead_selector_and_tolerations(tmp_path):
    scheduling = {
        "nodeSelector": {HOST: "a"},
        "tolerations": [{"key": "kata", "operator": "Exists"}],
    }
    more = {"handler": "kata", "overhead": {"podFixed": {"cpu": "2"}}, "scheduling": scheduling}
    runtime = thing("node.k8s.io/v1", "RuntimeClass", "acme-kata", **more)
    case = saved(tmp_path, cluster(node("a", taints=[taint("kata")]), node("b"), runtime))
    item = pod("x", {"cpu": 30}, runtimeClassName="acme-kata")
    [found] = asked(saved(tmp_path, [item], "f"), case)["pods"]
    assert (found["requests"], found["copies"]) == ({"cpu": "32"}, 2)


def test_a_priority_class_wins_over_an_exported_priority(tmp_path):
    high = thing("scheduling.k8s.io/v1", "PriorityClass", "acme-high", value=1000)
    case = saved(tmp_path, cluster(running("a", "acme-gpu", 8, priority=50), high))
    item = pod("x", {GPU: 8}, priority=5, priorityClassName="acme-high")
    assert asked(saved(tmp_path, [item], "f"), case)["pods"][0]["in_the_way"]
