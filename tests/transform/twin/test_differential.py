"""A real scheduler cannot tell the redacted twin from its source."""

import json

import pytest

from ghostgpu.transform.cluster.gates import PARTITIONS
from support.builders import H100, case, device, device_class, documents, node, resource_slice, run
from support.probes import devices, how_many_fit, occupy

ZONE, CLIQUE = "topology.kubernetes.io/zone", "nvidia.com/gpu.clique"
GPU = "nvidia.com/gpu"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"


def one_per(key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"role": "probe"}}}
    has_key = {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "Exists"}]}]}
    return {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": has_key},
    }


def profile(name, **more):
    return {"claim": devices("mig.nvidia.com", where=f"profile == '{name}'", **more)}


H100_ONLY = {"nvidia.com/gpu.product": H100["nvidia.com/gpu.product"]}
# Each probe, with how many fit in the empty source and in the part-occupied one.
PROBES = {
    "whole nodes": ({"limits": {GPU: 8}}, 4, 2),
    "product selector": ({"limits": {GPU: 4}, "nodeSelector": H100_ONLY}, 6, 4),
    "unhealthy card": ({"limits": {GPU: 7}, "nodeSelector": H100_ONLY}, 3, 2),
    "tolerating all": ({"limits": {GPU: 8}, "tolerations": [{"operator": "Exists"}]}, 6, 4),
    "mig": ({"limits": {"nvidia.com/mig-1g.10gb": 2}}, 4, 2),
    "shared": ({"limits": {"nvidia.com/gpu.shared": 2}}, 4, 4),
    "amd": ({"limits": {"amd.com/gpu": 2}}, 4, 2),
    "cpu": ({"limits": {GPU: 1, "cpu": 30}, "nodeSelector": H100_ONLY}, 8, 7),
    "pod slots": ({"nodeSelector": {"amd.com/gpu.family": "AI"}}, 5, 2),
    "zones": ({"limits": {GPU: 8}, "affinity": one_per(ZONE)}, 2, 0),
    "cliques": ({"limits": {GPU: 1}, "affinity": one_per(CLIQUE)}, 2, 2),
    "same parent": (profile("1g.5gb", count=2, same="gpu.nvidia.com/parentUUID"), 2, 1),
    "same root": (
        {"claim": devices("gpu.nvidia.com", 2, "architecture == 'Turing'", PCIE_ROOT)},
        2,
        2,
    ),
    "overlapping mig": (profile("3g.40gb"), 4, 3),
    "small dynamic mig": (profile("1g.20gb"), 8, 6),
    # kube-scheduler 1.34.3 fills only the first of the two shared cards, in the source too.
    "shares": ({"claim": devices("gpu.nvidia.com", 1, "productName == 'NVIDIA L4'")}, 4, 1),
    "zonal devices": ({"claim": devices("dra.net"), "limits": {GPU: 8}}, 1, 0),
}


def apart(item):
    """From 1.35 on, counter sets have a slice of their own."""
    spec = item["spec"]
    if not (sets := spec.pop("sharedCounters", None)):
        return [item]
    spec["pool"]["resourceSliceCount"] *= 2
    metadata = {"name": f"{item['metadata']['name']}-counters"}
    return [
        item,
        item | {"metadata": metadata, "spec": spec | {"devices": None, "sharedCounters": sets}},
    ]


def fleet(minor):
    def placed(name, zone, clique, **more):
        return node(f"acme-{name}", H100 | {ZONE: f"acme-{zone}", CLIQUE: f"acme-{clique}"}, **more)

    taint = {"key": "acme.io/team", "value": "acme-a", "effect": "NoSchedule"}
    roots = ["pci0000:10"] * 3 + ["pci0000:20"] * 2 + ["pci0000:30"]
    card = {"type": "gpu", "architecture": "Turing", "productName": "Tesla T4"}
    paired = [device(f"gpu-{i}", **card, **{PCIE_ROOT: root}) for i, root in enumerate(roots)]
    zonal = {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["acme-b"]}]}
        ]
    }
    names = (
        "mock-mixed-some-whole",
        "mock-mps-renamed",
        "amd-mi300x-vf-no-product-name",
        "mock-dra-static-mig",
        "mock-dra-dynamic-mig-k8s134",
        "mock-dra-consumable-shares",
    )
    items = [item for index, name in enumerate(names) for item in case(name, index)]
    items[2]["status"]["allocatable"]["pods"] = "5"
    del items[2]["metadata"]["resourceVersion"]
    items = [part for item in items for part in (apart(item) if minor > 34 else [item])]
    nvidia = "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type"
    return [
        *items,
        *case("mock-timeslicing"),
        placed("1", "a", "x"),
        placed("2", "b", "x"),
        placed("unhealthy", "b", "y", allocatable={GPU: "7"}),
        placed("tainted", "c", "z", taints=[taint]),
        placed("cordoned", "c", "z", unschedulable=True),
        node("acme-paired", {}, {}),
        resource_slice("acme-paired", paired),
        resource_slice(
            None,
            [device("acme-0"), device("acme-1")],
            "dra.net",
            pool={"name": "acme"},
            nodeSelector=zonal,
        ),
        device_class("gpu.nvidia.com", f"{nvidia} == 'gpu'"),
        device_class("mig.nvidia.com", f"{nvidia} == 'mig'"),
        device_class("dra.net", "device.driver == 'dra.net'"),
    ]


def add_tenants(plane):
    for host, limits in {"acme-1": {GPU: 1, "cpu": 10}, "acme-2": {GPU: 3}}.items():
        occupy(plane, limits=limits, nodeSelector={"kubernetes.io/hostname": host})
    occupy(plane, limits={"nvidia.com/mig-1g.10gb": 3})
    for _ in range(3):
        occupy(plane, nodeSelector={"amd.com/gpu.family": "AI"})
        occupy(plane, **PROBES["shares"][0])
    occupy(plane, **profile("1g.5gb"))
    occupy(plane, **profile("4g.40gb"))


def counts(plane, names=PROBES):
    return {name: how_many_fit(plane, **PROBES[name][0]) for name in names}


def redacted_twin(source, *flags):
    run("snapshot", "--kubeconfig", source.kubeconfig, "--usage", "-o", "source.parquet")
    run("redact", "source.parquet", "-o", "shared.zip")
    manifests = run("render", "shared.zip", *flags).stdout
    assert "acme" not in manifests
    return manifests


@pytest.mark.parametrize("is_occupied", [False, True])
def test_every_count_agrees(is_occupied, source, twin, minor):
    source.create(fleet(minor))
    if is_occupied:
        add_tenants(source)
    twin.apply(redacted_twin(source, *["--occupied"] * is_occupied))
    run("snapshot", "--kubeconfig", twin.kubeconfig, "-o", "twin.parquet")
    run("diff", "source.parquet", "twin.parquet")
    run("diff", "twin.parquet", "shared.zip")

    expected = {name: probe[1 + is_occupied] for name, probe in PROBES.items()}
    if minor > 34:
        expected["shares"] += 4
    assert counts(source) == expected
    assert counts(twin) == expected


def test_the_probes_and_diff_notice_a_damaged_twin(source, twin, minor):
    source.create(fleet(minor))
    objects = documents(redacted_twin(source))
    for item in objects:
        if item["kind"] == "Node":
            item["status"]["allocatable"] = item["status"]["capacity"]
            if CLIQUE in item["metadata"]["labels"]:
                item["metadata"]["labels"][CLIQUE] = "one"
    twin.apply("\n".join(map(json.dumps, objects)))
    damaged = counts(twin, ["whole nodes", "cliques"])
    assert all(count != PROBES[name][1] for name, count in damaged.items())
    run("snapshot", "--kubeconfig", twin.kubeconfig, "-o", "twin.parquet")
    report = run("diff", "source.parquet", "twin.parquet", code=1).stdout
    assert "allocatable nvidia.com/gpu: 7 (x1) -> 8 (x1)" in report
    assert f"groups of label {CLIQUE}" in report


def test_a_gate_that_is_off_loses_exclusivity_and_diff_names_the_counters(source, bare, minor):
    if not PARTITIONS.needs_setting(minor):
        pytest.skip("this release has the gate on")
    source.create(fleet(minor))
    bare.apply(redacted_twin(source))
    occupy(bare, **profile("7g.80gb"))
    assert counts(bare, ["small dynamic mig"]) == {"small dynamic mig": 8}
    run("snapshot", "--kubeconfig", bare.kubeconfig, "-o", "twin.parquet")
    report = run("diff", "source.parquet", "twin.parquet", code=1).stdout
    assert "shared counters of gpu.nvidia.com" in report
    assert "counters consumed by gpu.nvidia.com devices" in report
    assert "DRAPartitionableDevices" in report
