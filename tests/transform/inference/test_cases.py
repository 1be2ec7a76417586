"""The collected clusters give their known answers, alone and mixed."""

import random
import re
from collections import Counter
from functools import cache

import pytest

from support.builders import (
    CASES,
    PRIVATE,
    all_cases,
    case,
    case_path,
    documents,
    expectation,
    inspected,
    run,
)

FLEET_KEYS = (
    "name",
    "distinction",
    "nodes",
    "units",
    "odd_nodes",
    "nvlink_domains",
    "zones",
    "device_plugin",
)


@cache
def alone(name):
    return inspected(case(name))


def squashed(text):
    return re.sub(r"[^a-z0-9]", "", text.lower())


def test_every_case_is_collected():
    assert len(CASES) == 78


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_its_expected_values(name):
    expected, report = expectation(name), alone(name)
    [pool] = report["pools"]
    if expected["product"]:
        assert squashed(expected["product"]) in squashed(pool["product"])
    if expected["cards_knowable"]:
        assert pool["gpus_per_node"] == expected["cards"]
    elif pool["gpus_per_node"] != expected["cards"]:
        assert pool["gpus_per_node_basis"] == "at-least"
        assert "gpu-count-unknown" in {finding["code"] for finding in report["findings"]}
    mig = pool["mig"] or {"instances": {}, "cards": None}
    assert expected["mig_instances"] in (None, mig["instances"])
    assert expected["replicas"] in (None, pool["replicas"])
    if mig["cards"] is not None:
        assert len(mig["cards"]) == pool["gpus_per_node"]
        assert sum(map(Counter, mig["cards"]), Counter()) == mig["instances"]


@pytest.mark.parametrize("name", CASES)
def test_a_case_renders_whole_and_says_nothing_private(name):
    result = run("render", case_path(name))
    assert not PRIVATE.search(result.output)

    def public(resources):
        return {k: v for k, v in resources.items() if not re.match("acme|rdma|redacted", k)}

    source = [item["status"] for item in case(name) if item["kind"] == "Node"]
    twin = [item["status"] for item in documents(result.stdout, "Node")]
    for section in ("capacity", "allocatable"):
        assert [public(each[section]) for each in twin] == [
            public(each[section]) for each in source
        ]
        assert [len(each[section]) for each in twin] == [len(each[section]) for each in source]


@pytest.mark.parametrize("name", [name for name in CASES if expectation(name).get("names")])
def test_a_case_keeps_its_public_names(name):
    found = set()
    for each in documents(run("render", case_path(name)).stdout):
        spec = each.get("spec", {})
        found |= {f"res:{key}" for key in each.get("status", {}).get("allocatable", ())}
        found |= {f"label:{k}={v}" for k, v in each["metadata"].get("labels", {}).items()}
        found |= {f"class:{each['metadata']['name']}", f"driver:{spec.get('driver')}"}
        for device in spec.get("devices", ()):
            found |= {f"capacity:{key}" for key in device.get("capacity", ())}
            found |= {f"attr:{k}={x}" for k, v in device["attributes"].items() for x in v.values()}
    assert set(expectation(name)["names"]) - found == set()


def test_a_mixed_fleet_gives_each_node_its_own_answer_in_any_order():
    def shape(pool):
        return {key: value for key, value in pool.items() if key not in FLEET_KEYS}

    items = all_cases()
    mixed = inspected(items, "--real-names")
    pools = {pool["name"]: pool for pool in mixed["pools"]}
    for found in mixed["nodes"]:
        name = CASES[int(re.search(r"\.c(\d+)\.", found["name"])[1])]
        assert shape(pools[found["pool"]]) == shape(alone(name)["pools"][0]), name
    assert len(mixed["nodes"]) == sum(item["kind"] == "Node" for item in items)

    manifests = run("render", "-", input=items).output
    for seed in range(2):
        random.Random(seed).shuffle(items)
        assert inspected(items, "--real-names") == mixed
        assert run("render", "-", input=items).output == manifests


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("operator-default-h100x8", set()),
        ("mock-single-mig-off", set()),
        ("dra-amd-mi300x-vfio-siblings", set()),
        ("dra-intel-igpu-plus-arc", {"mixed-models"}),
        ("kubevirt-vgpu-a10x2", {"gpu-count-unknown", "gfd-incomplete"}),
        ("mock-single-mig-on", {"mig-single", "gpu-count-unknown"}),
        ("mock-wsl2", {"cards-not-advertised"}),
        ("mock-two-models", {"mixed-models"}),
        ("mock-mixed-some-whole", {"mig-nonuniform", "mig-ambiguous"}),
        ("mock-mixed-all-empty", {"mig-empty", "no-capacity"}),
        ("mock-none-mig-enabled", {"mig-hidden"}),
        ("mock-mixed-media-extension-v0.19.3", {"mig-labels-disagree"}),
        ("mig-invalid-a100x8", {"mig-invalid", "no-capacity"}),
        ("mig-mixed-stale-capacity-nonzero", {"stale-resources"}),
        ("labels-but-zero-capacity-a10g", {"no-capacity"}),
        (
            "unhealthy-8-capacity-7-allocatable",
            {"gfd-incomplete", "allocatable-below-capacity", "units-taken-for-cards"},
        ),
        ("bottlerocket-timesliced-mig-no-gfd", {"sharing-unknown", "stale-resources"}),
    ],
)
def test_a_case_has_exactly_its_findings(name, codes):
    assert {finding["code"] for finding in alone(name)["findings"]} == codes
