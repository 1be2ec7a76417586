"""The kwok target, its slices for each release, and scaling."""

import gc
import json
import re
import subprocess
from collections import Counter

import pytest

from ghostgpu.render import render
from ghostgpu.snapshot import read_snapshot
from ghostgpu.transform import load_fleet
from support.builders import (
    DEMO,
    H100,
    case,
    device,
    documents,
    failure,
    fault,
    gpus,
    node,
    process,
    rendered,
    resource_slice,
    run,
)

CLIQUE = "nvidia.com/gpu.clique"
KWOK_TAINT = {"key": "kwok.x-k8s.io/node", "value": "fake", "effect": "NoSchedule"}
POOL = "h100-80gb-hbm3-8gpu"


def specs(items, version="1.34"):
    slices = rendered(items, f"--kube-version={version}", kind="ResourceSlice")
    return [each["spec"] for each in sorted(slices, key=lambda each: each["metadata"]["name"])]


def device_names(slices):
    return [each["name"] for piece in slices for each in piece.get("devices", ())]


def test_a_node_is_copied_with_only_marked_additions():
    taint = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
    source = node(taints=[taint], allocatable={"nvidia.com/gpu": "7"}, providerID="acme")
    source["status"]["conditions"][0]["status"] = "Unknown"
    names = {"ghostgpu.dev/pool": POOL, "kubernetes.io/hostname": f"{POOL}-0"}
    annotations = {"kwok.x-k8s.io/node": "fake", "ghostgpu.dev/added": "taint,cordon"}
    assert rendered([source], kind="Node") == [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"{POOL}-0", "labels": H100 | names, "annotations": annotations},
            "spec": {"unschedulable": True, "taints": [taint, KWOK_TAINT]},
            "status": {key: source["status"][key] for key in ("capacity", "allocatable")},
        }
    ]


def test_flags_choose_what_is_printed():
    items = [node(), node("cpu", {}, {"nvidia.com/gpu": "0"})]
    assert len(rendered(items, kind="Node")) == 1
    assert len(rendered(items, "--all-nodes", kind="Node")) == 2
    assert "spec" not in rendered(items, "--no-kwok-taint", kind="Node")[0]
    for flag in ("--nodes=false", "--no-nodes"):
        assert [each["kind"] for each in rendered(items, flag)] == ["ConfigMap"]


def test_what_a_description_cannot_hold_is_a_warning():
    flags = ["--nodes=false", "--keep=*", "--strict"]
    said = failure("render", fault("privacy/teams.json"), *flags)
    assert "acme.io/dedicated, acme.io/rack, acme.io/team are left out" in said
    run("render", "-", "--nodes=false", "--strict", input=[node("a"), node("b")])


def test_notes_are_short_and_the_recipe_comes_last_in_the_order_of_its_steps():
    said = process("render", DEMO, stderr=subprocess.STDOUT).stdout.splitlines()
    steps = ("kwokctl create cluster", "apply --server-side -f twin.yaml", "not-ready")
    assert all(step in line for step, line in zip(steps, said[-3:], strict=True))
    assert max(len(line) for line in said if line.startswith("note")) < 120


def test_findings_are_one_line_per_pool_and_strict_fails_only_on_warnings():
    items = [node(f"n{index}", labels={}) for index in range(5)]
    [line] = [line for line in run("render", "-", input=items).stderr.splitlines() if "gfd" in line]
    assert line.startswith("warning [gfd-incomplete] nvidia-8gpu (5 nodes): ")
    assert "--strict" in failure("render", "-", "--strict", input=items)
    assert (
        "note [mig-nonuniform]"
        in run("render", "-", "--strict", input=case("mock-mixed-some-whole")).stderr
    )


def test_a_node_whose_only_sign_of_a_card_is_an_empty_resource_is_not_left_out_silently():
    items = [node(), node("n2", {}, {"nvidia.com/gpu": "0"})]
    assert "[nodes-left-out] (1 node)" in run("render", "-", input=items).stderr


def crowded():
    """Twelve partitionable cards, and a driver with more devices than one slice takes."""
    [host, first, *_] = case("mock-dra-dynamic-mig-k8s134")
    name = host["metadata"]["name"]
    items = [host]
    for card in range(12):
        spec = json.loads(
            json.dumps(first["spec"])
            .replace("gpu-0", f"gpu-{card}")
            .replace("-0001-", f"-{card:04}-")
        )
        spec["pool"]["resourceSliceCount"] = 12
        items.append(first | {"metadata": {"name": f"card-{card:02}"}, "spec": spec})
    channels = [device(f"channel-{number}", type="channel") for number in range(300, 0, -1)]
    channels[150]["taints"] = [{"key": "gpu.nvidia.com/xid", "effect": "NoSchedule"}]
    return [*items, resource_slice(name, channels, "compute-domain.nvidia.com")]


@pytest.mark.parametrize("version", ["1.34", "1.35", "1.36"])
def test_slices_keep_their_order_within_each_releases_limits(version):
    items = crowded()
    slices = specs(items, version)
    for driver in ("gpu.nvidia.com", "compute-domain.nvidia.com"):
        pool = [piece for piece in slices if piece["driver"] == driver]
        source = [item["spec"] for item in items[1:] if item["spec"]["driver"] == driver]
        assert device_names(pool) == device_names(source)
        assert {piece["pool"]["resourceSliceCount"] for piece in pool} == {len(pool)}
    assert sum(len(piece.get("sharedCounters", ())) for piece in slices) == 12
    for piece in slices:
        devices, sets = piece.get("devices", []), piece.get("sharedCounters", [])
        used = [each for d in devices for each in d.get("consumesCounters", ())]
        assert len(devices) <= 128
        if version == "1.34":
            assert sum(len(each["counters"]) for each in sets) <= 32
            assert {each["counterSet"] for each in used} <= {each["name"] for each in sets}
        else:
            assert not (devices and sets)
            assert len(sets) <= 8
            assert len(devices) <= 64 or not (used or any("taints" in d for d in devices))


def test_repacked_slices_are_accepted_whole_by_the_real_server(twin):
    twin.apply(run("render", "-", "--kube-version=1.34", input=crowded()).stdout)
    stored = [each["spec"] for each in twin.list("ResourceSlice")]
    assert len(device_names(stored)) == 12 * 26 + 300
    assert sum(len(piece.get("sharedCounters", ())) for piece in stored) == 12


def test_no_slice_is_too_large_for_the_annotation_that_apply_keeps():
    wordy = {f"attribute{number:023}": "x" * 64 for number in range(32)}
    items = [node(), resource_slice("n1", [device(f"gpu-{n}", **wordy) for n in range(128)])]
    slices = rendered(items, "--keep=*", kind="ResourceSlice")
    assert sum(len(each["spec"]["devices"]) for each in slices) == 128
    assert max(len(json.dumps(each, separators=(",", ":"))) for each in slices) < 256 * 1024


def test_the_garbage_collector_runs_between_chunks():
    chunks = render(load_fleet(read_snapshot(DEMO))).chunks()
    next(chunks)
    assert gc.isenabled()


def test_an_incomplete_pool_stays_incomplete():
    [piece] = specs([node(), resource_slice("n1", gpus(2), pool={"resourceSliceCount": 3})])
    assert piece["pool"]["resourceSliceCount"] == 3


def test_list_attributes_are_kept_where_the_release_has_them():
    devices = [
        {"name": "gpu-0", "attributes": {"numaNode": {"ints": [0, 1]}, "index": {"ints": [4]}}}
    ]
    items = [node(), resource_slice("n1", devices)]
    assert specs(items, "1.36")[0]["devices"][0]["attributes"]["numaNode"] == {"ints": [0, 1]}
    assert specs(items)[0]["devices"][0]["attributes"] == {"index": {"int": 4}}
    assert "list-attributes-dropped" in run("render", "-", input=items).stderr


def test_stock_classes_are_added_only_when_the_input_has_none():
    names = [
        each["metadata"]["name"]
        for each in rendered(case("dra-example-driver"), kind="DeviceClass")
    ]
    assert names == ["gpu.example.com"]
    own = rendered(case("mock-dra-whole-gpus"), kind="DeviceClass")[1]
    del own["metadata"]["annotations"]
    assert rendered([*case("mock-dra-whole-gpus"), own], kind="DeviceClass") == [own]


@pytest.mark.parametrize("scale", ["10%", "350%"])
@pytest.mark.parametrize("keep", [[], ["--keep=*"]])
def test_a_scaled_fleet_applies_and_keeps_pools_domains_and_unique_ids(scale, keep, twin):
    items = json.loads(DEMO.read_text())["items"] + case("hami-t4x4") + case("mock-dra-static-mig")
    text = run("render", "-", f"--scale={scale}", *keep, input=items).stdout
    twin.apply(text)
    labels = [each["metadata"]["labels"] for each in twin.list("Node")]
    assert len({each["ghostgpu.dev/pool"] for each in labels}) == 8
    domains = Counter(each[CLIQUE] for each in labels if CLIQUE in each)
    assert list(domains.values()) == [9] * {"10%": 1, "350%": 7}[scale]
    owners = Counter(
        uuid
        for part in text.split("---")
        for uuid in set(re.findall(r"(?:GPU|MIG)-[-0-9a-f]{36}", part))
    )
    assert set(owners.values()) == {1}


def test_scaling_rounds_up_says_so_and_keeps_the_mix_of_zones():
    result = run("render", DEMO, "--scale=gb200-4gpu=10", f"--scale={POOL}=4")
    nodes = [each["metadata"]["labels"] for each in documents(result.stdout, "Node")]
    sizes = Counter(labels["ghostgpu.dev/pool"] for labels in nodes)
    assert (sizes["gb200-4gpu"], sizes[POOL], sizes["h200-8gpu"]) == (18, 4, 2)
    assert "Rounded up from 10 to 18" in result.stderr
    zones = Counter(
        n["topology.kubernetes.io/zone"] for n in nodes if n["ghostgpu.dev/pool"] == POOL
    )
    assert zones == {"us-west-2a": 2, "us-west-2b": 2}


def test_a_domain_that_spans_two_pools_is_copied_whole():
    labels = H100 | {CLIQUE: "a"}
    items = [
        node("a", labels),
        node("b", labels),
        node("c", labels | {"nvidia.com/gpu.count": "7"}),
    ]
    nodes = rendered(items, f"--scale={POOL}=4", kind="Node")
    assert list(Counter(each["metadata"]["labels"][CLIQUE] for each in nodes).values()) == [3, 3]


def test_odd_nodes_in_other_racks_do_not_defeat_scaling_down():
    items = [
        node(f"r{rack}-{index}", H100 | {CLIQUE: f"r{rack}", "nvidia.com/gpu.count": count})
        for rack in range(4)
        for index, count in enumerate("887")
    ]
    assert len(rendered(items, f"--scale={POOL}=2", kind="Node")) == 3


def test_a_domain_named_by_an_attribute_is_kept_whole():
    items = [node(f"n{i}") for i in range(4)]
    items += [
        resource_slice(f"n{i}", [device("gpu-0", nvlinkDomain=f"d{i // 2}")]) for i in range(4)
    ]
    slices = rendered(items, "--scale=125%", kind="ResourceSlice")
    domains = Counter(str(each["spec"]["devices"][0]["attributes"]) for each in slices)
    assert list(domains.values()) == [2, 2, 2]


def test_scaling_a_scaled_twin_repeats_no_uuid():
    once = run("render", "-", "--scale=300%", input=[node(), resource_slice("n1", gpus(2))]).stdout
    uuids = re.findall(
        r"GPU-[-0-9a-f]{36}", run("render", "-", "--scale=200%", "--keep=*", input=once).stdout
    )
    assert len(set(uuids)) == len(uuids) == 12


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--scale=nope=3"], 1, f"The pools are {POOL}"),
        (["--scale=12"], 2, "POOL=N"),
        ([f"--scale={POOL}=0"], 2, "above zero"),
        (["--kube-version=1.30"], 2, "1.34 or later"),
        (["--occupied"], 1, "snapshot --usage"),
        (["--target=kind", "--target=kai"], 2, "by itself"),
        (["--target=kwok", "--target=operator"], 2, "both print"),
    ],
)
def test_bad_options_are_explained(flags, code, cause):
    assert cause in failure("render", "-", *flags, input=[node()], code=code)
