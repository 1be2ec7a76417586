"""On random clusters, `fit` is right or undecided, and the redacted replay is the source.

GHOSTGPU_SEEDS=300 runs that many.
"""

import json
import os
import random

import pytest

from support.builders import run, saved
from support.control_plane import wait_for
from support.draws import LABELS, draw_node, draw_pod
from support.scenario import (
    GPU,
    HOST,
    ZONE,
    bound_volume,
    counted_phrases,
    mounting,
    pod,
    requiring,
    settle,
    thing,
)

PRIORITIES = {"acme-low": -5, "acme-usual": 0, "acme-preempts": 50, "acme-high": 99}
VOLUMES = ("zoned", "local", "anywhere", "absent")


def draw_cluster(draw, plane, hosts):
    def where(key, values):
        return {"required": requiring((key, "In", *values))["nodeAffinity"].popitem()[1]}

    plane.create([thing("v1", "Namespace", "acme-ml"), *(draw_node(draw, name) for name in hosts)])
    for name, value in PRIORITIES.items():
        policy = "PreemptLowerPriority" if name == "acme-preempts" else "Never"
        body = {"value": value, "preemptionPolicy": policy}
        plane.create([thing("scheduling.k8s.io/v1", "PriorityClass", name, **body)])
    plane.create(bound_volume("zoned", nodeAffinity=where(ZONE, [draw.choice(LABELS[ZONE])])))
    plane.create(bound_volume("local", nodeAffinity=where(HOST, draw.sample(hosts, 2))))
    plane.create(bound_volume("anywhere"))
    # It shows whether this server injects tolerations.
    plane.create([pod("witness", {GPU: 1}, nodeName=hosts[0])])
    for number in range(7):
        tenant = drawn(draw, f"t{number}", hosts, ["acme-low", "acme-usual"], VOLUMES[2:3])
        plane.create([tenant | {"spec": tenant["spec"] | {"nodeName": draw.choice(hosts)}}])
    plane.create([pod("preemptor", {GPU: draw.choice([4, 8])}, priorityClassName="acme-preempts")])
    if any(each["status"].get("nominatedNodeName") for each in settle(plane)):
        wait_for(lambda: "deletionTimestamp" in str(plane.list("Pod")), "a victim")
    else:
        plane.remove("Pod", "!acme.io/app")
        plane.create([pod("witness", {GPU: 1}, nodeName=hosts[0])])


def drawn(draw, name, hosts, priorities, volumes):
    item = draw_pod(draw, name, hosts, is_sociable=draw.random() < 0.25)
    item["metadata"]["namespace"] = "acme-ml"
    item["spec"]["priorityClassName"] = draw.choice(priorities)
    if draw.random() < 0.3:
        item["spec"]["volumes"] = mounting(draw.choice(volumes))
    return item


def refusal_of(plane, item):
    """None if the pod is placed."""
    name = item["metadata"]["name"]
    plane.create([item])
    [judged] = [each for each in settle(plane) if each["metadata"]["name"] == name]
    plane.call("DELETE", f"/api/v1/namespaces/acme-ml/pods/{name}?gracePeriodSeconds=0")
    is_placed = judged["spec"].get("nodeName")
    return None if is_placed else counted_phrases(judged["status"]["conditions"][0]["message"])


def answers(command, *arguments):
    said = run(command, *arguments, "--format=json").stdout
    said = said if "--private" in arguments else run("translate", "--map=map", input=said).stdout
    return {each["name"]: each for each in json.loads(said)["pods"]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("GHOSTGPU_SEEDS", "4"))))
def test_fit_and_replay_agree_with_the_scheduler(seed, start_plane, binaries, tmp_path):
    draw, hosts = random.Random(seed), [f"acme-{number}" for number in range(4)]
    injecting = ["--enable-admission-plugins=ExtendedResourceToleration"]
    plane = start_plane("injecting", flags=injecting) if seed % 2 else start_plane("bare")
    draw_cluster(draw, plane, hosts)
    capture = ["snapshot", "--kubeconfig", plane.kubeconfig, "--workloads"]
    run(*capture, "-o", "before")
    priorities = ["acme-low", "acme-usual", "acme-high"]
    probes = {f"acme-{n}": drawn(draw, str(n), hosts, priorities, VOLUMES) for n in range(10)}
    fitted = answers("fit", "before", "-f", saved(tmp_path, list(probes.values())), "--private")
    refusals = {name: refusal_of(plane, item) for name, item in probes.items()}
    for name, refusal in refusals.items():
        assert fitted[name]["fits"] in (None, refusal is None), (name, refusal)
        if fitted[name]["fits"] is False and not fitted[name]["undecided"]:
            assert fitted[name]["reasons"].keys() == refusal.keys(), name

    refused = [name for name, refusal in refusals.items() if refusal]
    plane.create(probes[name] for name in refused)
    settle(plane)
    run(*capture, "--redact", "-o", "case.zip", "--map=map")
    replayed = answers("replay", "case.zip", f"--binaries={binaries}")
    assert {name: replayed[name] for name in refused if not replayed[name]["reproduced"]} == {}
    fitted = answers("fit", "case.zip")
    assert [name for name in refused if fitted[name]["fits"]] == []
