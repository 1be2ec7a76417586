"""Shares of a card are judged card by card, in `fit` and `inspect` alike."""

import json

import pytest

from support.builders import H100, fault, node, run, saved
from support.incidents import cluster, running
from support.scenario import GPU, pod

IDLE, FULL = fault("shares/hami-idle.json"), fault("shares/hami-full.json")


def copies(*arguments):
    [answer] = json.loads(run("fit", *arguments, "--format=json").stdout)["pods"]
    assert answer["fits"] == bool(answer["copies"])
    return answer["copies"]


def test_hami_gives_memory_that_no_node_advertises():
    assert copies(IDLE, "-f", fault("shares/hami-pod.yaml")) > 0


@pytest.mark.parametrize(("cards", "room"), [(1, 2), (2, 1), (8, 0)])
def test_a_share_that_names_no_memory_takes_a_card_of_its_own(cards, room):
    assert copies(IDLE, f"--gpus={cards}") == room


def test_no_share_is_free_on_a_card_whose_memory_is_held():
    assert copies(FULL, "--gpus=1") == 0
    run("snapshot", "--from", FULL, "--workloads", "--redact", "-o", "case.zip")
    [pool] = json.loads(run("inspect", "case.zip", "--format=json").stdout)["pools"]
    assert [(unit["allocatable"], unit["free"]) for unit in pool["units"]] == [(20, 0)]


def test_a_fraction_for_kai_needs_a_card(tmp_path):
    sharer = running("half", "acme-gpu", labels={"runai-gpu-group": "acme-card"})
    sharer["metadata"]["annotations"] = {"gpu-fraction": "0.5"}
    nodes = [node("acme-gpu", resources={GPU: "2"}), node("acme-cpu", {}, {})]
    dump = saved(tmp_path, cluster(*nodes, sharer))
    assert copies(dump, "-f", fault("shares/kai-fraction.yaml")) == 3


@pytest.mark.parametrize(("mib", "room"), [(10_000, 2), (20_000, 1), (30_000, 0)])
def test_volcano_shares_what_is_left_of_each_card(mib, room, tmp_path):
    card = "GPU-deadbeef-0000-0000-0000-000000000001"
    register = {"volcano.sh/node-vgpu-register": f"{card},10,40000,NVIDIA-A100,true,hami-core:"}
    offers = {"volcano.sh/vgpu-number": "10", "volcano.sh/vgpu-memory": "40000"}
    holder = running("a", "acme-gpu", 0, {"volcano.sh/vgpu-number": 1})
    holder["metadata"]["annotations"] = {"volcano.sh/vgpu-ids-new": f"{card},NVIDIA,15000,0:"}
    dump = saved(tmp_path, cluster(node("acme-gpu", H100, offers, annotations=register), holder))
    asked = pod("b", {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": mib})
    assert copies(dump, "-f", saved(tmp_path, [asked], "f")) == room
