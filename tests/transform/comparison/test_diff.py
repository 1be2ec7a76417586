import copy
import json
import re

import pytest

from support.builders import (
    H100,
    PRIVATE,
    all_cases,
    case,
    device,
    device_class,
    failure,
    gpus,
    node,
    resource_slice,
    run,
    saved,
)


@pytest.fixture
def compare(tmp_path):
    def differences(before, after, *, redacted=False):
        a, b = saved(tmp_path, before, "a.json"), saved(tmp_path, after, "b.json")
        if redacted:
            run("redact", b, "-o", b := "b.parquet")
        result = run("diff", a, b, "--format=json", code=None)
        report = json.loads(result.stdout)
        assert result.exit_code == (not report["same"]) == bool(report["differences"])
        assert report["compared_by"] == ("groups" if redacted else "values")
        assert not PRIVATE.search(result.output)
        return {each["subject"]: (each["before"], each["after"]) for each in report["differences"]}

    return differences


def racked(*racks, zones="aaaa"):
    return [
        node(f"n{index}", H100 | {"acme.io/rack": f"acme-{rack}", "acme.io/row": zone})
        for index, (rack, zone) in enumerate(zip(racks, zones, strict=True))
    ]


def test_names_times_spelling_and_packing_do_not_count(compare):
    before = [node(labels=H100 | {"nvidia.com/gfd.timestamp": "1"}), resource_slice("n1", gpus(8))]
    halves = {"generation": 9, "resourceSliceCount": 2}
    after = [
        node(
            "other",
            H100 | {"nvidia.com/gfd.timestamp": "2"},
            {"nvidia.com/gpu": "8", "memory": "524288Mi"},
        ),
        resource_slice("other", gpus(8)[4:], name="a", pool=halves),
        resource_slice("other", gpus(8)[:4], name="b", pool=halves),
    ]
    assert compare(before, after) == {}


@pytest.mark.parametrize("release", ["1.34", "1.35"])
@pytest.mark.parametrize("flags", [[], ["--keep=*"], ["--no-kwok-taint", "--all-nodes"]])
def test_a_source_equals_its_rendered_twin(release, flags, tmp_path):
    down = node("down")
    down["status"]["conditions"][0]["status"] = "False"
    source = saved(tmp_path, [*all_cases(), down, node("cpu", {"acme.io/a": "a"}, {})])
    manifests = run("render", source, f"--kube-version={release}", *flags).stdout
    assert "by the groups they form" in run("diff", source, "-", input=manifests).stdout


def test_each_change_is_told_once(compare):
    taint = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
    before = [node("a"), node("b"), node("c"), *case("mock-none-whole-t4")]
    after = [
        node("a", taints=[taint]),
        node("b", allocatable={"nvidia.com/gpu": "7"}),
        node("c", unschedulable=True),
    ]
    assert compare(before, after) == {
        "allocatable nvidia.com/gpu": ("8 (x1)", "7 (x1)"),
        "state": ("in service (x1)", "cordoned or NotReady (x1)"),
        "taint nvidia.com/gpu": ("absent", "nvidia.com/gpu:NoSchedule (x1)"),
        "pool": ("1 node(s)", "absent"),
    }
    assert compare(before, [*before, node("d")]) == {"nodes": ("3", "4")}


def test_a_new_mig_layout_is_a_change_to_the_same_pool(compare):
    found = compare(case("mock-mixed-all-balanced"), case("mock-mixed-some-whole"))
    assert found["capacity nvidia.com/mig-3g.40gb"] == ("8 (x1)", "4 (x1)")
    assert "pool" not in found


def test_values_swapped_between_nodes_are_noticed(compare):
    def fleet(*pairs):
        return [
            node(cpu, resources={"nvidia.com/gpu": "8", "cpu": cpu, "memory": memory})
            for cpu, memory in pairs
        ]

    before, after = fleet(("1", "1Gi"), ("2", "2Gi")), fleet(("1", "2Gi"), ("2", "1Gi"))
    assert compare(before, after).keys() == {"capacity memory", "allocatable memory"}
    left, came = compare(before, after, redacted=True)["membership"]
    assert ("memory: 1Gi" in left, "memory: 2Gi" in came) == (True, True)


def test_raw_files_compare_by_real_values(compare):
    [(subject, (before, after))] = compare(racked(1, 1, 2, 2), racked(1, 1, 3, 3)).items()
    assert re.fullmatch(r"label redacted\.example/key-\d+", subject)
    assert before != after

    def driver(suffix):
        return [node(labels=H100 | {"nvidia.com/cuda.driver-version.full": f"580.95.05-{suffix}"})]

    assert compare(driver("acme1"), driver("acme2"))
    private = [node(), device_class("acme", "device.driver == 'acme'")]
    changed = copy.deepcopy(private)
    changed[1]["spec"]["selectors"][0]["cel"]["expression"] += " || true"
    assert compare(private, changed)


def test_redacted_files_compare_by_groups(compare):
    assert compare(racked(1, 1, 1, 2), racked(9, 3, 9, 9), redacted=True) == {}
    [sizes] = compare(racked(1, 1, 2, 2), racked(1, 1, 1, 2), redacted=True).values()
    assert "2 of size 2" in sizes[0]
    assert "1 of size 3 + 1 of size 1" in sizes[1]
    assert compare(
        racked(1, 1, 2, 2, zones="aabb"), racked(1, 2, 1, 2, zones="aabb"), redacted=True
    )


def test_an_attributes_type_counts(compare):
    assert compare(
        *([node(), resource_slice("n1", [device("gpu-0", index=zero)])] for zero in (0, "0"))
    )


def test_aliased_numbers_are_not_mistaken_for_aliased_labels(tmp_path):
    nic = resource_slice("n1", [device("nic-0", mtu=9000)], "dra.net")
    items = [node(labels=H100 | {"acme.io/a": "z"}), node("cpu", {"acme.io/a": "a"}, {}), nic]
    run("diff", saved(tmp_path, items), "-", input=run("render", "-", input=items).stdout)


def test_a_private_class_is_compared_where_a_twin_has_it(tmp_path):
    source = saved(tmp_path, [node(), device_class("acme", "device.driver.contains('acme-a')")])
    twin = run("render", source, "--keep=*").stdout
    run("diff", source, "-", input=twin)
    assert (
        "acme"
        not in run("diff", source, "-", input=twin.replace("acme-a", "acme-b"), code=1).output
    )


def test_trouble_exits_2(tmp_path):
    assert "No such file" in failure("diff", saved(tmp_path, [node()]), "missing", code=2)


def test_a_change_that_shows_only_several_groups_away_is_found(compare):
    def ring(large):
        """Each node shares its rack with one neighbour, and its row with the other."""
        return [
            node(
                f"n{n:02}",
                H100 | {"acme.io/rack": f"r{n // 2}", "acme.io/row": f"w{(n + 1) % 12 // 2}"},
                {"nvidia.com/gpu": "8", "cpu": "128" if n in large else "64"},
            )
            for n in range(12)
        ]

    assert compare(ring({0, 4}), ring({2, 6}), redacted=True) == {}
    assert compare(ring({0, 4}), ring({0, 6}), redacted=True)
