"""Twins on kwok itself, with kube-controller-manager and default admission."""

import json
from datetime import datetime

from support.builders import H100, ROOT, all_cases, node, saved
from support.control_plane import wait_for, write_kubeconfig
from support.manual import commands, load_demo

GPU = "nvidia.com/gpu"
COMPARE = (
    "ghostgpu snapshot --context kwok-kwok {} -o twin.parquet && ghostgpu diff {} twin.parquet"
)


def scheduled(pod):
    conditions = pod["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "PodScheduled"), {})


def test_the_manuals_walk_through(simulator, source, tmp_path):
    load_demo(source)
    # kwokctl adds its context to this file. It cannot write to a list of them.
    write_kubeconfig(
        tmp_path / "kubeconfig", source.cluster, {"token": "admin-secret-token"}, "prod"
    )

    def waiting():
        return simulator.get("pods")[0]

    for line in commands(ROOT / "docs" / "twin.md"):
        if "--from" in line:
            continue
        said = simulator(line).stderr
        if line.endswith("> twin.yaml"):
            simulator.create(said)
        if "describe pod" in line:
            message = wait_for(lambda: scheduled(waiting()).get("message"), "a verdict")
            assert f"8 Insufficient {GPU}" in message
            placeholders = simulator.get("pods -n ghostgpu-occupied")
            assert {each["status"]["phase"] for each in placeholders} == {"Running"}
        if "delete pod -n" in line:
            assert wait_for(lambda: waiting()["spec"].get("nodeName"), "the pod to fit") in line

    # The last commands replaced the twin, which is whole again and has lost the user's pod.
    assert simulator.get("pods") == []
    assert len(simulator.get("pods -n ghostgpu-occupied")) == len(placeholders)
    simulator(COMPARE.format("", "night.parquet"))


def test_every_case_is_accepted_and_read_back_whole(simulator, minor, tmp_path):
    saved(tmp_path, all_cases())
    recipe = simulator(f"ghostgpu render dump.json --kube-version 1.{minor} > twin.yaml").stderr
    assert "device-not-expressible" not in recipe
    simulator.follow(recipe)
    assert "warning" not in simulator(COMPARE.format("", "dump.json")).stderr


def test_unwell_nodes_stay_out_of_service_and_all_keep_their_names(simulator, minor, job, tmp_path):
    labels = H100 | {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
    items = [node(f"n{number:02}", labels) for number in range(13)]
    items[11]["spec"]["taints"] = [
        {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}
    ]
    items[12]["status"]["conditions"][0]["status"] = "False"
    saved(tmp_path, items)
    simulator.follow(
        simulator(f"ghostgpu render dump.json --kube-version 1.{minor} >twin.yaml").stderr
    )
    wait_for(
        lambda: "disk-pressure" not in str([n["spec"] for n in simulator.get("nodes")]),
        "it to be lifted",
    )

    whole = job("whole", 13, {GPU: 8})
    whole["spec"]["template"]["spec"]["tolerations"] = [
        {"key": "kwok.x-k8s.io/node", "operator": "Exists"}
    ]
    simulator.apply(
        *(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": f"p{n}"},
                "spec": whole["spec"]["template"]["spec"],
            }
            for n in range(13)
        )
    )
    wait_for(lambda: all(map(scheduled, simulator.get("pods"))), "verdicts")
    hosts = {each["spec"].get("nodeName") for each in simulator.get("pods")}
    assert hosts == {None, *(f"h100-80gb-hbm3-8gpu-{number}" for number in range(11))}

    simulator(COMPARE.format("", "dump.json"))
    report = json.loads(simulator("ghostgpu inspect twin.parquet --format json").stdout)
    assert {
        each["name"]: each["health"] for each in report["nodes"] if each["health"] != "healthy"
    } == {
        "h100-80gb-hbm3-8gpu-11": "degraded",
        "h100-80gb-hbm3-8gpu-12": "not-ready",
    }


def test_stages_keep_their_times(simulator, minor, job, tmp_path):
    saved(tmp_path, [node()])
    flags = f"--target kwok --target stages --run-time 3s --kube-version 1.{minor}"
    simulator.follow(simulator(f"ghostgpu render dump.json {flags} > twin.yaml").stderr)
    times = {"plain": None, "go": "6s", "bare": "9", "days": "0.0001d", "long": "1d", "odd": "soon"}
    simulator.apply(
        *(
            job(name, 1, {GPU: 1}, annotations=time and {"ghostgpu.dev/run-time": time})
            for name, time in times.items()
        )
    )

    def statuses():
        return {p["metadata"]["labels"]["job-name"]: p["status"] for p in simulator.get("pods")}

    def seconds(status):
        ended = status["containerStatuses"][0]["state"]["terminated"]
        start, end = (datetime.fromisoformat(ended[key]) for key in ("startedAt", "finishedAt"))
        return (end - start).total_seconds()

    expected = {"plain": 3, "go": 6, "bare": 9, "days": 8}
    wait_for(lambda: sum(s["phase"] == "Succeeded" for s in statuses().values()) == 4, "the jobs")
    found = statuses()
    for name, least in expected.items():
        assert least <= seconds(found[name]) <= least + 3, name
    assert (found["long"]["phase"], found["odd"]["reason"]) == ("Running", "InvalidRunTime")
