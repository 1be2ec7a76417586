"""Nodes that the collected cases do not cover."""

import json

import pytest

from support.builders import H100, case, device, gpus, inspected, node, only_pool, resource_slice

GKE = "cloud.google.com/gke-"
SINGLE = H100 | {
    "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb",
    "nvidia.com/gpu.count": "28",
    "nvidia.com/gpu.memory": "9984",
    "nvidia.com/mig.strategy": "single",
}
APPLIED = {"nvidia.com/mig.config": "all-1g.10gb", "nvidia.com/mig.config.state": "success"}
P5 = {"node.kubernetes.io/instance-type": "p5.48xlarge"}
HAMI = [{"id": f"GPU-{i}", "count": 5, "devmem": 23028, "type": "NVIDIA A10G"} for i in range(2)]


def gpu(count):
    return {"nvidia.com/gpu": str(count)}


def mig(**counts):
    return {f"nvidia.com/mig-{name[1:].replace('_', '.')}": str(n) for name, n in counts.items()}


@pytest.mark.parametrize(
    ("labels", "resources", "expected"),
    [
        (H100, gpu(8), {"name": "h100-80gb-hbm3-8gpu", "memory_mib": 81559, "mig": None}),
        ({}, {"google.com/tpu": "1k"}, {"gpus_per_node": 1000}),
        (H100 | {"nvidia.com/gpu.memory": "16106127360"}, gpu(8), {"memory_mib": 15360}),
        (H100 | {"nvidia.com/gpu.replicas": "4"}, gpu(32), {"sharing": "time-slicing"}),
        (H100 | {"nvidia.com/gpu.replicas": "1"}, gpu(80), {"gpus_per_node": 8, "sharing": None}),
        (SINGLE, gpu(28), {"gpus_per_node": 4, "gpus_per_node_basis": "at-least"}),
        (SINGLE | APPLIED, gpu(28), {"gpus_per_node_basis": "inferred", "memory_mib": 81559}),
        (SINGLE | P5, gpu(28), {"gpus_per_node": 8}),
        (P5 | APPLIED, gpu(56), {"gpus_per_node": 8, "sharing": "none"}),
        (
            {f"{GKE}accelerator": "nvidia-tesla-a100", f"{GKE}gpu-partition-size": "1g.5gb"}
            | {f"{GKE}max-shared-clients-per-gpu": "2", f"{GKE}gpu-sharing-strategy": "mps"},
            gpu(28),
            {"gpus_per_node": 2, "replicas": 2, "sharing": "mps", "memory_mib": 40960},
        ),
        (
            {f"{GKE}accelerator": "nvidia-a100-80gb", f"{GKE}gpu-partition-size": "1g.10gb"},
            gpu(28),
            {"gpus_per_node": 4, "gpus_per_node_basis": "inferred", "card_id": "a100-80gb"},
        ),
        ({f"{GKE}accelerator": "nvidia-tesla-a100"}, gpu(2), {"memory_mib": None}),
        (
            {f"{GKE}tpu-accelerator": "tpu-v5p-slice"},
            {"google.com/tpu": "4"},
            {"vendor": "google", "product": "tpu-v5p-slice", "gpus_per_node": 4},
        ),
        (
            {
                "eks.amazonaws.com/instance-gpu-name": "a100",
                "eks.amazonaws.com/instance-gpu-manufacturer": "nvidia",
                "eks.amazonaws.com/instance-gpu-count": "8",
                "eks.amazonaws.com/instance-gpu-memory": "81920",
            },
            {},
            {"product": "A100", "gpus_per_node": 8, "card_id": "a100-80gb"},
        ),
        (
            {"node.kubernetes.io/instance-type": "g4dn.xlarge"},
            gpu(4),
            {"gpus_per_node": 1, "replicas": 4},
        ),
        (
            {"node.kubernetes.io/instance-type": "standard_nc24ads_a100_v4"},
            gpu(1),
            {"product": "A100", "memory_mib": 81920},
        ),
        (
            {"amd.com/gpu.compute-memory-partition": "cpx_nps4"},
            {"amd.com/gpu": "64"},
            {"gpus_per_node": 8, "partition_mode": "cpx_nps4", "replicas": 1},
        ),
        ({}, {"amd.com/cpx_nps4": "16", "amd.com/spx_nps1": "6"}, {"gpus_per_node": 8}),
        (
            {"gpu.intel.com/product": "Flex_170", "gpu.intel.com/device.count": "2"},
            {"gpu.intel.com/i915": "20", "gpu.intel.com/i915_monitoring": "1"},
            {"vendor": "intel", "gpus_per_node": 2, "replicas": 10},
        ),
        ({}, {f"aws.amazon.com/neuron{n}": "6" for n in ("", "device")}, {"gpus_per_node": 6}),
        (
            H100 | {"nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "1"},
            gpu(10),
            {"gpus_per_node": 1, "sharing": None},
        ),
        (
            H100 | {"nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "1"},
            gpu(4),
            {"gpus_per_node": 4, "gpus_per_node_basis": "inferred"},
        ),
        (
            {"beta.amd.com/gpu.vram.24G": "64"},
            {"amd.com/gpu": "64"},
            {"gpus_per_node": 8, "gpus_per_node_basis": "at-least", "memory_mib": None},
        ),
        (
            {"amd.com/gpu.product-name": "AMD_Instinct_MI300A"},
            {"amd.com/cpx_nps1": "12", "amd.com/tpx_nps1": "6"},
            {"gpus_per_node": 4},
        ),
        ({}, {"habana.ai/gaudi": "8"}, {"product": "Gaudi", "gpus_per_node": 8}),
        ({}, gpu(2) | {"nvidia.com/hostdev": "8"}, {"gpus_per_node": 2}),
        (H100 | {"nvidia.com/gpu.product": "NVIDIA-H20"}, gpu(8), {"product": "NVIDIA-H20"}),
        (H100 | {"nvidia.com/gpu.count": "99999999999"}, gpu(8), {"gpus_per_node": 8}),
    ],
)
def test_a_source_of_evidence(labels, resources, expected):
    pool, _ = only_pool([node(labels=labels, resources=resources)])
    assert {key: pool[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("hami.io/node-nvidia-register", json.dumps(HAMI)),
        ("volcano.sh/node-vgpu-register", "GPU-0,5,23028,NVIDIA-NVIDIA A10G,true:" * 2),
    ],
)
def test_a_registration_annotation_lists_the_cards(key, text):
    pool, _ = only_pool([node(labels={}, resources=gpu(10), annotations={key: text})])
    assert (pool["product"], pool["gpus_per_node"], pool["replicas"]) == ("NVIDIA-A10G", 2, 5)


def test_gpus_per_node_fills_a_gap_and_never_overrides_evidence():
    items = [node("a", {}, mig(_1g_10gb=14)), node("b"), node("c", {}, mig(_1g_10gb=56))]
    pools = inspected(items, "--gpus-per-node=4")["pools"]
    counts = sorted((pool["gpus_per_node"], pool["gpus_per_node_basis"]) for pool in pools)
    assert counts == [(4, "given"), (8, "at-least"), (8, "observed")]


def test_a_layout_respects_placements_and_whole_cards():
    two = H100 | {"nvidia.com/gpu.count": "2"}
    pool, codes = only_pool([node(labels=two, resources=gpu(1) | mig(_3g_40gb=2))])
    assert (pool["mig"]["basis"], pool["mig"]["cards"]) == ("inferred", [{"3g.40gb": 2}, {}])
    assert codes == {"mig-nonuniform"}

    # Seven compute slices, but two 3g take all eight memory slices.
    pool, codes = only_pool([node(labels=two, resources=gpu(1) | mig(_3g_40gb=2, _1g_10gb=1))])
    assert (pool["mig"]["cards"], codes) == (None, {"mig-impossible"})


def test_unknown_hardware_falls_back_on_profile_names():
    labels = H100 | {"nvidia.com/gpu.product": "NVIDIA-Z900", "nvidia.com/gpu.count": "2"}
    labels["nvidia.com/gpu.memory"] = "409600"
    pool, _ = only_pool([node(labels=labels, resources=mig(_1g_50gb=14))])
    assert (pool["product"], pool["mig"]["cards"]) == ("NVIDIA-Z900", [{"1g.50gb": 7}] * 2)


def test_single_strategy_is_recognised_when_the_product_label_did_not_fit():
    labels = {k: v for k, v in SINGLE.items() if "product" not in k}
    pool, _ = only_pool(
        [node(labels=labels | {"nvidia.com/gpu.slices.gi": "1"}, resources=gpu(28))]
    )
    assert pool["mig"]["instances"] == {"1g.10gb": 28}


def test_a_failed_reconfiguration_is_not_trusted():
    labels = SINGLE | APPLIED | {"nvidia.com/mig.config.state": "failed"}
    pool, codes = only_pool([node(labels=labels, resources=gpu(28))])
    assert pool["gpus_per_node_basis"] == "at-least"
    assert "mig-config-unapplied" in codes


def test_only_the_newest_generation_counts_and_a_short_pool_is_flagged():
    old = resource_slice("n1", gpus(8), name="old")
    new = resource_slice("n1", gpus(2), pool={"generation": 2, "resourceSliceCount": 2})
    pool, codes = only_pool([node(labels={}, resources={}), old, new])
    assert (pool["gpus_per_node"], pool["gpus_per_node_basis"]) == (2, "at-least")
    assert "slice-pool-incomplete" in codes


def test_a_vfio_device_is_not_another_card():
    bus = {"resource.kubernetes.io/pciBusID": "0000:18:00.0"}
    devices = [
        device("gpu-0", type="gpu", uuid="a", **bus),
        device("gpu-vfio-0", type="vfio", **bus),
    ]
    pool, _ = only_pool([node(labels={}, resources={}), resource_slice("n1", devices)])
    assert pool["gpus_per_node"] == 1


def test_a_card_seen_only_through_vfio_is_not_a_second_model():
    devices = [
        device(
            "gpu-vfio-0", type="vfio", productName="GH100 [H100 SXM5 80GB]", pciBusID="0000:18:00.0"
        ),
        device("gpu-1", type="gpu", productName="NVIDIA H100 80GB HBM3", pciBusID="0000:2a:00.0"),
    ]
    pool, codes = only_pool([node(labels={}, resources={}), resource_slice("n1", devices)])
    assert (pool["name"], codes) == ("h100-80gb-hbm3-2gpu", set())


def test_an_unhealthy_device_that_gfd_describes_is_not_a_leftover():
    [host] = case("mock-mixed-one-h100-balanced")
    host["status"]["allocatable"]["nvidia.com/mig-3g.40gb"] = "0"
    assert only_pool([host])[1] == {"allocatable-below-capacity"}


def test_gkes_partitions_are_single_even_where_gfd_sees_no_strategy():
    labels = H100 | {"nvidia.com/gpu.replicas": "0", f"{GKE}gpu-partition-size": "1g.10gb"}
    pool, codes = only_pool([node(labels=labels, resources=gpu(56))])
    assert (pool["mig"]["instances"], codes) == ({"1g.10gb": 56}, {"mig-single"})


def test_topology_is_read_under_any_domain():
    devices = [
        device(f"gpu-{i}", **{"acme.io/numaNode": i // 3, "acme.io/nvlinkDomain": f"acme-{i // 2}"})
        for i in range(4)
    ]
    pool, _ = only_pool([node(labels={}, resources={}), resource_slice("n1", devices)])
    assert (pool["numa"], pool["nvlink_groups"]) == ({"0": 3, "1": 1}, [2, 2])
    assert only_pool(case("eks-gb200-compute-domain-only"))[0]["nvlink_domains"] == [2]


def test_health_and_size_vary_within_a_pool_but_architecture_does_not():
    items = [
        node("a"),
        node("b", allocatable=gpu(7)),
        node("c", resources=gpu(0) | {"memory": "1Ti"}),
        node("d", H100 | {"kubernetes.io/arch": "arm64"}),
    ]
    sizes = {pool["architecture"]: pool["nodes"] for pool in inspected(items)["pools"]}
    assert sizes == {None: 3, "arm64": 1}


@pytest.mark.parametrize("attribute", ["numaNode", "pcieRoot", "nvlinkDomain"])
def test_nodes_whose_cards_are_wired_otherwise_are_another_pool(attribute):
    spelled = {
        "numaNode": int,
        "pcieRoot": "pci0000:0{}".format,
        "nvlinkDomain": "domain-{}".format,
    }
    items = []
    for name, places in {"a": "0011", "b": "0011", "c": "0001"}.items():
        values = enumerate(map(spelled[attribute], places))
        devices = [device(f"gpu-{index}", **{attribute: value}) for index, value in values]
        items += [node(name, {}, {}), resource_slice(name, devices)]
    assert sorted(pool["nodes"] for pool in inspected(items)["pools"]) == [1, 2]


def test_a_strategy_label_of_any_text_gives_a_known_strategy():
    labels = H100 | {"nvidia.com/gpu.replicas": "0", "nvidia.com/mig.strategy": "acme"}
    assert only_pool([node(labels=labels)], "--keep=*")[0]["mig"]["strategy"] == "none"
