"""Usage is counted as the scheduler counts it, and no pod is kept."""

import json

import pytest

from ghostgpu.snapshot import read_snapshot
from support.builders import case, failure, inspected, node, rendered, run, saved
from support.probes import how_many_fit, pod

GPU = "nvidia.com/gpu"


def container(name, cpu, **more):
    return {"name": name, "image": "acme", "resources": {"requests": {"cpu": str(cpu)}}, **more}


def sidecar(name, cpu):
    return container(name, cpu, restartPolicy="Always")


def with_usage(items):
    return run("snapshot", "--from=-", "--usage", "-o", "-", input=items).stdout_bytes


def claim(host, *devices, **more):
    results = [
        {"driver": "gpu.nvidia.com", "pool": host, "device": name, **more} for name in devices
    ]
    status = {"allocation": {"devices": {"results": results}}}
    return {"kind": "ResourceClaim", "metadata": {"name": f"acme-{devices}"}, "status": status}


SPECS = [
    ({"containers": [container("a", 1), container("b", 2)]}, 3),
    ({"containers": [container("a", 1)], "initContainers": [container("i", 5)]}, 5),
    (
        {"containers": [container("a", 3)], "initContainers": [sidecar("s", 2), container("i", 4)]},
        6,
    ),
    (
        {"containers": [container("a", 3)], "initContainers": [container("i", 4), sidecar("s", 2)]},
        5,
    ),
    ({"containers": [container("a", 1)], "resources": {"requests": {"cpu": "4"}}}, 4),
    ({"containers": [container("a", 1)], "runtimeClassName": "heavy"}, 3),
]


@pytest.mark.parametrize(("spec", "cpu"), SPECS)
def test_requests_are_summed_as_the_real_scheduler_does(spec, cpu, source):
    runtime = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "heavy"},
    }
    source.apply(json.dumps(runtime | {"handler": "a", "overhead": {"podFixed": {"cpu": "2"}}}))
    source.create([node(resources={"cpu": "8"}), pod("acme-pod", nodeName="n1", **spec)])
    run("snapshot", "--kubeconfig", source.kubeconfig, "--usage")
    rows = list(read_snapshot("snapshot.parquet").rows)
    assert json.loads(rows[-1].object) == {"node": "n1", "requests": {"cpu": str(cpu), "pods": "1"}}
    assert how_many_fit(source, limits={"cpu": 1}) == 8 - cpu
    assert "acme" not in repr(rows)
    assert "default" not in repr(rows)


def test_only_pods_that_hold_resources_count(tmp_path):
    def holding(name, phase, host="n1"):
        return pod(name, {GPU: "2"}, nodeName=host) | {"status": {"phase": phase}}

    phases = ("Running", "Pending", "Succeeded", "Failed")
    pods = [*(holding(phase, phase) for phase in phases), holding("waiting", "Pending", "")]
    [unit] = inspected(with_usage([node(), node("n2"), *pods]))["pools"][0]["units"]
    assert (unit["free"], unit["nodes_by_free"]) == (12, {"8": 1, "4": 1})
    assert inspected([node(), *pods])["pools"][0]["units"][0]["free"] is None
    assert "needs Pods" in failure("snapshot", "--usage", "--from", saved(tmp_path, [node()]))


def test_a_pod_in_two_files_counts_once(tmp_path):
    file = saved(tmp_path, [node(), pod("a", {GPU: "3"}, nodeName="n1")])
    data = run("snapshot", "--from", file, "--from", file, "--usage", "-o", "-").stdout_bytes
    assert inspected(data)["pools"][0]["units"][0]["free"] == 5


@pytest.mark.parametrize(
    ("wanted", "held", "reason", "counted"),
    [(1, 3, None, "3"), (5, 3, "Deferred", "5"), (5, 3, "Infeasible", "3")],
)
def test_a_resize_holds_the_larger_amount_unless_it_was_refused(wanted, held, reason, counted):
    resized = pod("a", nodeName="n1", containers=[container("a", wanted)])
    conditions = [{"type": "PodResizePending", "reason": reason}] if reason else []
    resized["status"] = {"containerStatuses": [container("a", held)], "conditions": conditions}
    [placeholder] = rendered(with_usage([node(), resized]), "--occupied", kind="Pod")
    assert placeholder["spec"]["containers"][0]["resources"]["requests"] == {"cpu": counted}


@pytest.mark.parametrize("running", [1, 2, 110])
def test_an_occupied_node_has_as_many_free_pod_slots_as_its_source(running):
    pods = [pod(f"p{number}", nodeName="n1") for number in range(running)]
    *_, placeholder, twin = rendered(with_usage([node(), *pods]), "--occupied")
    assert placeholder["kind"] == "Pod"
    assert int(twin["status"]["allocatable"]["pods"]) - 1 == 110 - running


def test_a_placeholder_comes_just_before_its_node_and_only_when_asked():
    data = with_usage([node(), pod("a", {GPU: "3"}, nodeName="n1")])
    *_, placeholder, twin = rendered(data, "--occupied")
    assert placeholder["spec"]["nodeName"] == twin["metadata"]["name"]
    assert rendered(data, kind="Pod") == []


def test_an_allocated_instance_takes_what_overlaps_it_but_admin_access_takes_nothing():
    items = case("mock-dra-dynamic-mig-k8s134")
    host = items[0]["metadata"]["name"]
    data = with_usage(
        [*items, claim(host, "gpu-0-mig-4g40gb-5-0"), claim(host, "gpu-1", adminAccess=True)]
    )
    free = {unit["unit"]: unit["free"] for unit in inspected(data)["pools"][0]["units"]}
    assert [free[f"gpu.nvidia.com{kind}"] for kind in ("", " 1g.10gb", " 3g.40gb")] == [1, 10, 3]
    [piece] = rendered(data, "--occupied", kind="ResourceSlice")
    assert len(piece["spec"]["devices"]) == 2 * 26 - 1
    counters = piece["spec"]["sharedCounters"][0]["counters"]
    assert [counters[f"memory-slice-{number}"]["value"] for number in (3, 4)] == ["0", "1"]
