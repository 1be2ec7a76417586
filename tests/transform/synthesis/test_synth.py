"""`synth` publishes what the real stack would, and `inspect` reads back what it was told."""

import json
import random
import re
from collections import Counter

import pytest

from ghostgpu.snapshot import read_snapshot
from ghostgpu.transform.hardware.tables import cards
from support.builders import CASES, DEMO, case, expectation, failure, inspected, run, synthesised
from support.layouts import MIG_CARDS, legal_layouts

COMPARED = re.compile(
    r"nvidia\.com/(gpu\.(product|count|memory|compute\..*|replicas|sharing-strategy|family)"
    r"|mig\.strategy|mig-.*\.(count|replicas|product))"
)
# Broken nodes, two models in one node, WSL2 and the old plugin's quirks cannot be described.
INEXPRESSIBLE = re.compile(r"invalid|two-models|wsl2|v0\.19\.3|mps-mixed")
MOCKS = [name for name in CASES if name.startswith("mock-") and not INEXPRESSIBLE.search(name)]


def instances(gpu_instance):
    return Counter(gpu_instance.get("compute_instances") or [gpu_instance["profile"]])


def described(name):
    hardware = expectation(name)["hardware"]
    labels = case(name)[0]["metadata"]["labels"]
    pool = {"card": hardware["product"], "gpus_per_node": hardware["physical_gpus"]}
    if not any(hardware["product"].replace(" ", "-") in card.products for card in cards().values()):
        major, minor = (labels[f"nvidia.com/gpu.compute.{part}"] for part in ("major", "minor"))
        pool |= {
            "compute_capability": f"{major}.{minor}",
            "memory_mib": hardware["gpus"][0]["memory_mib"],
        }
    layouts = [
        sum(map(instances, gpu["mig_instances"]), Counter()) if gpu["mig_enabled"] else "whole"
        for gpu in hardware["gpus"]
    ]
    mig = {"strategy": hardware["mig_strategy"], "cards": layouts}
    if set(map(str, layouts)) == {"whole"}:
        del mig["cards"]
    elif mig["strategy"] == "single":
        mig["instance_memory_mib"] = dict.fromkeys(layouts[0], int(labels["nvidia.com/gpu.memory"]))
    for kind, settings in (hardware["sharing"] or {}).items():
        resources = settings["resources"]
        pool |= {
            "sharing": {"timeSlicing": "time-slicing"}.get(kind, kind),
            "replicas": resources[0]["replicas"],
            "sharing_renamed": settings["renameByDefault"],
            "shared": [re.sub(r"nvidia\.com/(mig-)?", "", each["name"]) for each in resources],
        }
    if (dra := hardware.get("dra")) and "dra" in name:
        pool["driver"] = "dra"
        mig = {"strategy": "dynamic"} if dra["dynamic_mig"] else mig | {"strategy": "static"}
        if dra["consumable_shares"]:
            pool |= {"sharing": "consumable-capacity", "replicas": int(dra["consumable_shares"])}
    return pool | {"mig": mig}


def published(items):
    [host] = [item for item in items if item["kind"] == "Node"]
    devices = [
        (each["attributes"]["productName"], each["attributes"].get("profile"))
        for item in items
        if item.get("spec", {}).get("driver") == "gpu.nvidia.com"
        for each in item["spec"].get("devices", ())
    ]
    return (
        {
            key: value
            for key, value in host["metadata"]["labels"].items()
            if COMPARED.fullmatch(key)
        },
        {name: count for name, count in host["status"]["capacity"].items() if "/" in name},
        sorted(map(str, devices)),
    )


# In this one MIG is off on one Ampere card and on in the other, which `dynamic` cannot say.
@pytest.mark.parametrize("name", [name for name in MOCKS if name != "mock-dra-dynamic-mig-a100"])
def test_synth_gives_what_nvidias_code_gave(name, tmp_path):
    synthesised(tmp_path, described(name))
    made = [json.loads(row.object) for row in read_snapshot("synth.parquet").rows]
    assert published(made) == published(case(name))


def random_pool(generator, name):
    card = cards()[generator.choice(MIG_CARDS)]
    count = generator.choice([1, 2, 4, 8])
    pool = {"name": name, "card": card.id, "nodes": generator.randint(1, 4), "gpus_per_node": count}
    pool["driver"] = generator.choice(["device-plugin", "both", "dra"])
    layouts = [dict(Counter(layout)) for layout in legal_layouts(card.id) if layout]
    if generator.random() < 0.7:
        pool["mig"] = {
            "cards": [generator.choice([generator.choice(layouts), "whole"]) for _ in range(count)]
        }
    if pool["driver"] != "dra" and generator.random() < 0.4:
        pool |= {"sharing": "time-slicing", "replicas": generator.randint(2, 9)}
        pool["sharing_renamed"] = generator.random() < 0.5
    if pool["driver"] != "device-plugin" and count > 1:
        pool["numa_nodes"] = 2
    return pool


@pytest.mark.parametrize("seed", range(4))
def test_inspect_recovers_what_synth_was_told(seed, tmp_path):
    generator = random.Random(seed)
    told = {f"p{index}": random_pool(generator, f"p{index}") for index in range(40)}
    report = inspected(synthesised(tmp_path, *told.values()), "--real-names")
    pools = {pool["name"]: pool for pool in report["pools"]}
    sizes = Counter(each["name"].split("-")[0] for each in report["nodes"])
    assert sizes == {name: pool["nodes"] for name, pool in told.items()}
    for each in report["nodes"]:
        given, found = told[each["name"].split("-")[0]], pools[each["pool"]]
        card = cards()[given["card"]]
        layouts = [layout for layout in given.get("mig", {}).get("cards", []) if layout != "whole"]
        assert (found["product"], found["compute_capability"]) == (
            card.products[0],
            card.compute_capability,
        )
        assert found["gpus_per_node"] == given["gpus_per_node"]
        assert (found["sharing"], found["replicas"]) == (
            given.get("sharing", "none"),
            given.get("replicas", 1),
        )
        assert len(found["numa"]) == given.get("numa_nodes", 0)
        assert bool(found["mig"]) == bool(layouts)
        if layouts:
            assert found["mig"]["instances"] == sum(map(Counter, layouts), Counter())
            if found["mig"]["basis"] != "ambiguous":
                shown = [sorted(layout.items()) for layout in found["mig"]["cards"] if layout]
                assert sorted(shown) == sorted(sorted(layout.items()) for layout in layouts)


@pytest.mark.parametrize("driver", ["device-plugin", "dra"])
def test_amd_partitions_are_not_cards(driver, tmp_path):
    pool = {"instance_type": "BM.GPU.MI300X.8", "partition_mode": "cpx_nps4", "driver": driver}
    [found] = inspected(synthesised(tmp_path, pool))["pools"]
    assert (found["vendor"], found["gpus_per_node"], found["units"][0]["capacity"]) == (
        "amd",
        8,
        64,
    )


def test_config_maps_can_be_edited_and_made_into_a_fleet():
    descriptions = run("render", DEMO, "--nodes=false").stdout
    run("synth", "-", "-o", "before.parquet", input=descriptions)
    keys = (
        "name",
        "nodes",
        "product",
        "memory_mib",
        "gpus_per_node",
        "replicas",
        "mig",
        "nvlink_domains",
    )

    def shapes(file):
        pools = json.loads(run("inspect", file, "--format=json").stdout)["pools"]
        return [[pool[key] for key in keys] for pool in pools]

    assert shapes("before.parquet") == shapes(DEMO)
    run("synth", "-", "-o", "after.parquet", input=descriptions.replace("nodes: 8", "nodes: 12"))
    assert "nodes: 8 -> 12" in run("diff", "before.parquet", "after.parquet", code=1).stdout


def test_an_edited_card_is_checked_against_the_figures_beside_it():
    descriptions = run("render", DEMO, "--nodes=false").stdout
    assert "warning" not in run("synth", "-", "-o", "x", input=descriptions).stderr
    edited = descriptions.replace("card: NVIDIA-H200", "card: t4")
    assert "figure-contradicts-card" in run("synth", "-", "-o", "x", input=edited).stderr


def test_arm_hosts_are_known_and_a_forgotten_dash_is_noticed(tmp_path):
    fleet = synthesised(
        tmp_path, {"instance_type": "a4x-highgpu-4g"}, {"instance_type": "g5g.xlarge"}
    )
    assert [pool["architecture"] for pool in inspected(fleet)["pools"]] == ["arm64"] * 2
    assert "line 2" in failure("synth", "-", "-o", "x", input="- card: t4\n  card: l4\n")


def test_a_figure_that_the_tables_lack_is_left_out():
    result = run("synth", "-", "-o", "x.parquet", input="- {instance_type: p3dn.24xlarge}")
    assert "`memory_mib`, `compute_capability`" in result.stderr
    [row] = read_snapshot("x.parquet").rows
    assert b"gpu.memory" not in row.object
    assert b"gpu.compute" not in row.object


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"nodse": 2}, ["`nodse`", "Did you mean `nodes`"]),
        ({"mig": {"layuot": {}}}, ["`layuot`", "Did you mean `layout`"]),
        ({"nodes": "many"}, ["`nodes`", "Expected `int"]),
        ({"driver": "x"}, ["`driver`", "device-plugin, dra or both"]),
        ({"card": "a100"}, ["`card`", "a100-40gb or a100-80gb"]),
        ({"mig": {"layout": {"1g.5gb": 7}}}, ["`mig.layout`", "7 x 1g.10gb"]),
        (
            {"mig": {"layout": {"3g.40gb": 2, "1g.10gb": 1}}},
            ["does not fit", "4 x 1g.10gb + 1 x 3g.40gb"],
        ),
        ({"mig": {"strategy": "single", "layout": "all-balanced"}}, ["one and the same profile"]),
        ({"mig": {"cards": ["whole"]}}, ["`mig.cards`", "8 entries"]),
        ({"card": "t4", "mig": {"layout": "all-balanced"}}, ["no known MIG geometry"]),
        ({"sharing": "mps"}, ["`replicas`"]),
        ({"labels": {"a b": "c"}}, ["`labels`"]),
        ({"taints": [{"key": "gpu"}]}, ["key=value:NoSchedule"]),
        ({"taints": ["a=b:NoSchedule", "a=c:NoSchedule"]}, ["same key and effect"]),
        ({"mig": "all-balanced"}, ["{layout: all-balanced}"]),
        ({"node_memory": 512}, ["512Gi"]),
        ({"architecture": "x86_64"}, ["amd64"]),
        ({"card": None, "instance_type": "p5.48xlarg"}, ["p5.48xlarge"]),
        ({"taints": ["gpu"]}, ["key=value:NoSchedule"]),
        ({"card": None, "gpus_per_node": None, "instance_type": "p5.49xlarge"}, ["p5.48xlarge"]),
    ],
)
def test_an_error_names_the_pool_the_key_and_what_would_fit(change, said, tmp_path):
    pool = {"name": "mine", "card": "h100-80gb", "gpus_per_node": 8} | change
    message = failure("synth", "-", "-o", "x.parquet", input=json.dumps({"pools": [pool]}))
    assert all(part in message for part in ['pool "mine"', *said]), message
    assert not list(tmp_path.iterdir())
