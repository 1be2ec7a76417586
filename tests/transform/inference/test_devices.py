"""No accelerator node is lost, no count is confidently wrong, and public names stay."""

import json

import pytest

from support.builders import (
    H100,
    case,
    device,
    documents,
    fault,
    gpus,
    inspected,
    node,
    only_pool,
    rendered,
    resource_slice,
    run,
    saved,
)

GPU = "nvidia.com/gpu"
UNKNOWN = [
    node("a", {}, {"acme.io/npu-ib": "4"}),
    node("b", {}, {}),
    resource_slice("b", gpus(2), "npu.acme.io"),
    node("c", {}, {"nvidia.com/GA100_ACME": "1"}),
]


def conclusions(report):
    pools = sorted(
        (p["nodes"], p["gpus_per_node"], len(p["unknown_devices"])) for p in report["pools"]
    )
    return pools, sorted(finding["code"] for finding in report["findings"])


def test_nodes_with_unknown_devices_are_in_the_twin_and_count_no_cards(tmp_path):
    report = inspected(UNKNOWN)
    assert conclusions(report) == ([(1, 0, 1)] * 3, ["unknown-devices"] * 3)
    assert (report["totals"]["gpus"], sorted(report["totals"]["units"].values())) == (0, [1, 2, 4])
    assert conclusions(inspected(UNKNOWN, "--keep=*")) == conclusions(report)

    result = run("render", saved(tmp_path, UNKNOWN))
    assert len(documents(result.stdout, "Node")) == 3
    assert "acme" not in result.output
    assert result.stderr.count("[names-aliased]") == 1
    assert "[names-aliased]" in run("redact", "dump.json", "-o", "safe.zip").stderr
    assert run("render", "safe.zip").output == result.output
    assert "[names-aliased]" not in run("render", "dump.json", "--keep=*").stderr
    run("diff", "dump.json", saved(tmp_path, UNKNOWN[1:], "less.json"), code=1)


@pytest.mark.parametrize(
    "resource",
    [
        "rdma/acme",
        "vpc.amazonaws.com/efa",
        "intel.com/sriov_acme",
        "devices.kubevirt.io/kvm",
        "acme.io/fuse",
        "networking.gke.io.networks/acme",
        "kubernetes.io/batch-cpu",
    ],
)
def test_a_companion_alone_brings_no_node_in(resource, tmp_path):
    items = [node(), node("cpu", {}, {resource: "4"}), resource_slice("cpu", gpus(1), "dra.net")]
    run("redact", saved(tmp_path, items), "-o", "safe.zip")
    for arguments in (["dump.json"], ["dump.json", "--keep=*"], ["safe.zip"]):
        assert run("render", *arguments).stdout.count("kind: Node") == 1


def test_cards_under_a_name_of_the_sites_own_blame_no_plugin():
    report = inspected([node("a", H100, {"acme.io/card": "8"})])
    assert conclusions(report) == ([(1, 8, 0)], ["unknown-devices"])
    assert (report["nodes"][0]["health"], report["nodes"][0]["allocatable"]) == ("healthy", 8)


@pytest.mark.parametrize(("name", "nodes"), [("renamed-resource", 2), ("unknown-accel", 5)])
def test_the_reported_fleets_are_whole_with_or_without_keep(name, nodes):
    text = fault(f"forms/{name}.json").read_text()
    assert len(rendered(text, kind="Node")) == nodes
    assert conclusions(inspected(text)) == conclusions(inspected(text, "--keep=*"))


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({GPU: "8"}, (None, 8, "inferred", "none")),
        ({GPU: "16"}, (None, 16, "inferred", "none")),
        ({GPU: "10"}, (None, 1, "at-least", None)),
        ({"amd.com/gpu": "10"}, (None, 1, "at-least", None)),
        ({"amd.com/gpu": "80"}, (None, 1, "at-least", None)),
        ({"gpu.intel.com/i915": "5"}, (None, 1, "at-least", None)),
        ({"nvidia.com/a100": "4"}, ("A100", 4, "inferred", "none")),
        ({"nvidia.com/GA102GL_A10": "2"}, ("A10", 2, "inferred", "none")),
        ({"nvidia.com/GRID_T4-2Q": "8"}, ("T4", 1, "at-least", "vgpu")),
        ({"huawei.com/Ascend310P": "7"}, ("Ascend310P", 7, "inferred", "none")),
        ({"aliyun.com/gpu-mem": "32"}, (None, 1, "at-least", "gpushare")),
        (
            {"aliyun.com/gpu-mem": "32", "aliyun.com/gpu-count": "2"},
            (None, 2, "inferred", "gpushare"),
        ),
        (
            {"tencent.com/vcuda-core": "400", "tencent.com/vcuda-memory": "244"},
            (None, 4, "inferred", "vcuda"),
        ),
        ({"koordinator.sh/gpu-memory-ratio": "200"}, (None, 2, "inferred", "koordinator")),
        ({"koordinator.sh/gpu-memory-ratio": "200", GPU: "2"}, (None, 2, "inferred", "none")),
    ],
)
def test_bare_resources(resources, expected):
    items = [node("a", {}, resources)]
    pool, codes = only_pool(items)
    keys = ("product", "gpus_per_node", "gpus_per_node_basis", "sharing")
    assert tuple(map(pool.get, keys)) == expected
    assert ("gpu-count-unknown" in codes) == (expected[2] == "at-least")
    assert ("units-taken-for-cards" in codes) or expected != (None, 8, "inferred", "none")
    assert "no-capacity" not in codes
    assert resources.items() <= rendered(items, kind="Node")[0]["status"]["capacity"].items()


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("15360,100,NVIDIA-Tesla T4", 15360),
        ("46080,100,NVIDIA-Tesla T4", 15360),
        ("46080,300,NVIDIA-NVIDIA Z9", None),
        ("46080,100,NVIDIA-NVIDIA Z9", 46080),
    ],
)
def test_memory_that_hami_has_scaled_is_not_the_cards(card, expected):
    listed = {"hami.io/node-nvidia-register": f"GPU-a,10,{card},0,true:"}
    assert only_pool([node("a", {}, {GPU: "10"}, annotations=listed)])[0]["memory_mib"] == expected


def test_unlike_nodes_whose_cards_cannot_be_counted_stay_apart():
    report = inspected([node(count, {}, {GPU: count}) for count in ("10", "20")])
    assert [each["health"] for each in report["nodes"]] == ["healthy"] * 2
    assert len(report["pools"]) == 2
    assert (
        "mixed-models"
        in only_pool([node("a", {}, {"nvidia.com/a100": "4", "nvidia.com/t4": "2"})])[1]
    )


def test_the_scaled_case_has_its_cards_memory():
    assert only_pool(case("hami-h20-3e-memory-scaled"))[0]["memory_mib"] == 143771


def test_several_amd_cards_that_hami_splits_are_not_taken_for_partitions():
    cards = [{"id": str(n), "count": 10, "type": "AMD Instinct MI300X"} for n in range(4)]
    listed = {"hami.io/node-amd-register": json.dumps(cards)}
    pool, _ = only_pool([node("a", {}, {"amd.com/gpu": "40"}, annotations=listed)])
    assert (pool["gpus_per_node"], pool["replicas"], pool["partition_mode"]) == (4, 10, None)


LABELS = {
    "k8s.amazonaws.com/accelerator": ["nvidia-tesla-t4"],
    "nebius.com/gpu-name": ["H100", "L40S"],
    "aliyun.accelerator/nvidia_name": ["Tesla-V100-SXM2-16GB", "NVIDIA-A10"],
    "accelerator": ["nvidia-tesla-v100"],
    "vpc.amazonaws.com/efa.present": ["true"],
    "aws.amazon.com/neuron.present": ["true"],
    "cloud.google.com/compute-class": ["Accelerator"],
    "eks.amazonaws.com/compute-type": ["auto"],
    "karpenter.k8s.aws/instance-local-nvme": ["30400"],
    "sagemaker.amazonaws.com/node-health-status": ["Schedulable"],
    "nvidia.com/cc.mode": ["on"],
    "node.kubernetes.io/instance-type": [
        *["ml.p5.48xlarge", "Standard_NCC40ads_H100_v5", "Standard_ND128isr_GB300_v6", "k3s"],
        "ecs.gn5i-c4g1.xlarge",
    ],
    "topology.kubernetes.io/zone": [
        *["PHX-AD-1", "EU-AMSTERDAM-1-AD-1", "mexicocentral-1", "us-central1-ai1a"],
        "cn-hangzhou-i",
    ],
}
ATTRIBUTES = {
    "brand": ["NvidiaVWS", "NvidiaVCS", "TitanRTX"],
    "dra.net/rdmaDevice": ["mlx5_3", "rdmap16s27"],
    "dra.net/ifName": ["gpu0rdma0", "ens5", "enp3s0f1np1"],
    "dra.net/pciVendor": ["Mellanox Technologies", "Amazon.com, Inc."],
    "azure.dra.net/vmSize": ["Standard_ND96isr_H100_v5"],
}


@pytest.mark.parametrize("is_public", [True, False])
def test_a_public_name_stays_and_keeps_only_values_of_its_form(is_public):
    def pairs(table):
        return [(k, v if is_public else f"{v}-acme") for k, values in table.items() for v in values]

    tolerated = pairs({GPU: ["Exists", "1", "True"]})
    items = [node(f"n{n}", H100 | dict([pair])) for n, pair in enumerate(pairs(LABELS))]
    items += [
        node(v, taints=[{"key": k, "value": v, "effect": "NoSchedule"}]) for k, v in tolerated
    ]
    names = [f"gpu-0-mig-1c3g40gb-9-{n}" for n in range(len(pairs(ATTRIBUTES)))]
    devices = [device(n, **dict([p])) for n, p in zip(names, pairs(ATTRIBUTES), strict=True)]
    items += [
        node("x", H100, {"rdma/rdma_shared_device_b": "1"}),
        resource_slice("x", devices, "dra.net"),
    ]
    text = run("redact", "-", "--review", input=items).stdout
    expected = {*LABELS, *ATTRIBUTES, *names, "rdma/rdma_shared_device_b"}
    expected |= {v for _, v in pairs(LABELS) + pairs(ATTRIBUTES) + tolerated if is_public}
    assert expected - set(text.splitlines()) == set()
    assert "acme" not in text
