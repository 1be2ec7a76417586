"""What differs between Kubernetes releases. `make conformance` runs the later ones too."""

import json

import pytest

from support import scenario
from support.builders import (
    H100,
    case,
    device_class,
    documents,
    fault,
    gpus,
    inspected,
    node,
    rendered,
    resource_slice,
    run,
    saved,
)
from support.control_plane import wait_for
from support.probes import devices, how_many_fit, occupy

FAULTS = sorted(path.stem for path in fault("releases").iterdir())
NVIDIA = device_class("gpu.nvidia.com", "device.driver == 'gpu.nvidia.com'")


def items_of(name):
    return json.loads(fault(f"releases/{name}.json").read_text())["items"]


def twin_devices(items, *flags):
    slices = rendered(items, *flags, kind="ResourceSlice")
    return [device for piece in slices for device in piece["spec"].get("devices", ())]


def load(plane, items, minor):
    plane.apply(run("render", "-", f"--kube-version=1.{minor}", input=items).stdout)


@pytest.mark.parametrize("name", FAULTS)
def test_a_server_takes_the_twin_and_drops_nothing_unannounced(name, twin, minor):
    result = run("render", fault(f"releases/{name}.json"), f"--kube-version=1.{minor}")
    twin.apply(result.stdout)
    run("snapshot", "--kubeconfig", twin.kubeconfig, "-o", "twin.parquet")
    assert "field-dropped" not in result.stderr
    is_less = "feature-not-in-release" in result.stderr or (name, minor) == ("taint-none", 34)
    run("diff", fault(f"releases/{name}.json"), "twin.parquet", code=int(is_less))


@pytest.mark.parametrize(
    ("name", "since", "then", "before"),
    [("same-set-name", 34, 2, None), ("taint-rule", 34, 0, None), ("v137", 37, 1, 2)],
)
def test_as_many_claims_fit_as_in_the_source(name, since, then, before, twin, minor):
    load(twin, items_of(name), minor)
    assert how_many_fit(twin, claim=devices("gpu.nvidia.com")) == (
        then if minor >= since else before
    )


def test_fields_are_kept_for_the_releases_that_have_them(tmp_path):
    items = items_of("v137")
    items[2]["spec"] |= {
        "skipNodeOperations": ["*"],
        "partitionTypeAttribute": "gpu.nvidia.com/type",
    }
    new, old = (run("render", "-", f"--kube-version={v}", input=items) for v in ("1.37", "1.34"))
    fields = ("declaredFeatures", "compatibilityGroups", "perPod", "skipNode")
    assert all(field in new.stdout and field not in old.stdout for field in fields)
    assert "warning [feature-not-in-release]: 1.34 lacks NodeDeclaredFeatures" in old.stderr
    assert "DRADeviceCompatibilityGroups=true,DRANodeAllocatableResources=true" in new.stderr
    assert (
        "NodeDeclaredFeatures=true" in run("render", "-", "--kube-version=1.35", input=items).stderr
    )
    run("redact", saved(tmp_path, items), "-o", "safe.zip")
    assert run("render", "safe.zip", "--kube-version=1.37").stdout == new.stdout


def test_a_taint_that_only_informs_is_left_out_for_1_34():
    tainted = [
        twin_devices(items_of("taint-none"), f"--kube-version={v}")[0] for v in ("1.34", "1.35")
    ]
    assert ["taints" in each for each in tainted] == [False, True]


@pytest.mark.parametrize(
    ("selector", "tainted"),
    [
        ({}, [True, True]),
        ({"device": "gpu-1", "pool": "n1"}, [False, True]),
        ({"driver": "other.io"}, [False, False]),
        ({"pool": "n2"}, [False, False]),
        ({"deviceClassName": "gpu.nvidia.com"}, [False, False]),
        (None, [False, False]),
    ],
)
def test_a_taint_rule_taints_the_devices_that_it_selects(selector, tainted):
    items = items_of("taint-rule")
    items[-1]["spec"]["deviceSelector"] = selector
    assert ["taints" in each for each in twin_devices(items)] == tainted
    report = inspected(items)
    assert report["totals"]["units"] == {"gpu.nvidia.com": tainted.count(False)}
    assert ("field-dropped" in str(report["findings"])) == ("deviceClassName" in (selector or ()))


def test_a_role_without_taint_rules_costs_a_finding_only_where_they_exist(source, minor):
    *fleet, rule = items_of("taint-rule")
    source.create(fleet + [rule] * (minor >= 37))
    source.kubectl(
        "create",
        "clusterrole",
        "old",
        "--verb=list",
        "--resource=nodes,resourceslices,deviceclasses",
    )
    source.kubectl("create", "clusterrolebinding", "old", "--clusterrole=old", "--user=old")
    source.kubectl("auth", "can-i", "list", "nodes", "--as=old")
    served = source.kubectl("api-resources", "--api-group=resource.k8s.io")
    said = run("snapshot", "--kubeconfig", source.kubeconfig, "--as=old").stderr
    assert ("not allowed to list devicetaintrules" in said) == ("devicetaintrules" in served)
    twin = run("capture", "--kubeconfig", source.kubeconfig).stdout
    assert ("taints" in str(documents(twin, "ResourceSlice"))) == (minor >= 37)


def test_the_last_class_made_serves_an_extended_resource():
    items = items_of("two-classes")
    for winner in ("mig.nvidia.com", "gpu.nvidia.com"):
        classes = rendered(items, kind="DeviceClass")
        assert [c["metadata"]["name"] for c in classes if "extendedResourceName" in c["spec"]] == [
            winner
        ]
        items[-1]["metadata"]["creationTimestamp"] = items[-2]["metadata"]["creationTimestamp"]


def test_a_derived_attribute_is_withheld_unless_it_is_kept(tmp_path):
    derived = [{"name": "acme.io/x", "expression": "device.attributes['acme.io'].y"}]
    claim = scenario.request("gpu.nvidia.com", derivedAttributes=derived)
    file = saved(tmp_path, [node(), resource_slice("n1", gpus(1)), *scenario.claiming("a", claim)])
    flags = ["--workloads", "--kube-version=1.37"]
    hidden, kept = run("render", file, *flags), run("render", file, *flags, "--keep=*")
    assert "acme" not in hidden.output
    assert "claim-withheld" in hidden.stderr
    assert ("derivedAttributes" in kept.stdout, "DRADerivedAttributes=true" in kept.stderr) == (
        True,
        True,
    )
    assert "derivedAttributes" not in run("render", file, "--workloads", "--keep=*").stdout


def test_a_pod_costs_what_its_resize_and_its_devices_leave_it_holding(tmp_path):
    items = json.loads(fault("usage/pod-level-resize.json").read_text())["items"]

    def used_cpu():
        run("snapshot", "--from", saved(tmp_path, items), "--usage")
        sql = "select cpu - free_cpu from nodes"
        return float(
            run("query", "snapshot.parquet", sql, "--format=csv", "--all-nodes").stdout.split()[-1]
        )

    assert used_cpu() == 2
    cost = {
        "containers": ["a", "b"],
        "mapping": [{"name": "cpu", "quantity": "4"}],
        "overhead": [{"name": "cpu", "perPod": "1", "perContainer": "250m"}],
    }
    items[-1] = scenario.pod("a", {"cpu": "1"}, nodeName=items[0]["metadata"]["name"])
    items[-1]["status"] = {"nodeAllocatableResourceClaimStatuses": [cost]}
    assert used_cpu() == 6.5


def test_a_part_used_shared_device_gives_the_sources_verdicts(source, twin):
    card = gpus(1)[0] | {
        "allowMultipleAllocations": True,
        "capacity": {"memory": {"value": "80Gi"}},
    }
    source.create([node(labels={}, resources={}), resource_slice("n1", [card]), NVIDIA])
    tenth = devices("gpu.nvidia.com", capacity={"memory": "10Gi"})
    occupy(source, claim=tenth)
    twin.apply(run("capture", "--kubeconfig", source.kubeconfig, "--occupied").stdout)
    wait_for(lambda: all(each["spec"].get("nodeName") for each in twin.list("Pod")), "the holder")

    large = "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('79Gi')) >= 0"
    tenth["requests"][0]["exactly"]["selectors"] = [{"cel": {"expression": large}}]
    for plane in (source, twin):
        assert [how_many_fit(plane, claim=c) for c in (tenth, devices("gpu.nvidia.com"))] == [7, 0]


def test_a_snapshot_of_a_twin_keeps_its_node_names(tmp_path):
    twin = rendered([node(f"n{number:02}", unschedulable=number == 12) for number in range(13)])
    del twin[3]
    run("redact", saved(tmp_path, twin), "-o", "safe.zip")
    for file in ("dump.json", "safe.zip"):
        nodes = json.loads(run("inspect", file, "--format=json").stdout)["nodes"]
        assert [n["name"] for n in nodes if n["health"] == "cordoned"] == ["h100-80gb-hbm3-8gpu-12"]
        assert documents(run("render", file).stdout, "Node") == twin[1:]


def test_what_a_node_controller_does_to_a_twin_is_no_difference(tmp_path):
    pressure = {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}
    labels = H100 | {"kubernetes.io/arch": "amd64"}
    items = [node("a", labels, taints=[pressure]), node("b", labels)]
    twin = rendered(items, kind="Node")
    assert [each["spec"].get("unschedulable") for each in twin] == [True, None]
    for each, state in zip(twin, ("unschedulable", "not-ready"), strict=True):
        each["metadata"]["labels"]["beta.kubernetes.io/arch"] = "amd64"
        each["spec"]["taints"][:-1] = [pressure | {"key": f"node.kubernetes.io/{state}"}]
    run("diff", saved(tmp_path, items), saved(tmp_path, twin, "twin.json"))
    twin[1]["metadata"]["labels"]["beta.kubernetes.io/arch"] = "arm64"
    run("diff", "dump.json", saved(tmp_path, twin, "twin.json"), code=1)


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("mig-mixed-old-gfd-name-mismatch", [], "v1.34.8 kwokctl create cluster"),
        (
            "mock-dra-consumable-shares",
            [],
            "cluster --kube-feature-gates=DRAConsumableCapacity=true",
        ),
        ("mock-wsl2", ["--kube-version=1.36"], "v1.36.1 kwokctl create cluster"),
        ("mock-wsl2", ["--kube-version=v1.35.2"], "v1.35.2 kwokctl create cluster"),
        ("mock-wsl2", ["--target=stages"], "cluster --enable-crds=Stage"),
        (
            "mock-dra-dynamic-mig-k8s134",
            ["--target=operator"],
            "v1.35.5 kwokctl create cluster --kube-feature-gates=DRAPartitionableDevices=true",
        ),
    ],
)
def test_the_kwokctl_line_pins_the_release_and_its_gates(name, flags, expected):
    said = run("render", "-", *flags, input=case(name)).stderr
    [line] = [each for each in said.splitlines() if "kwokctl create" in each]
    assert line.endswith(f"{expected} --disable-qps-limits")


def test_several_targets_have_one_recipe():
    flags = ["--target=stages", "--target=kwok", "--target=kueue"]
    said = run("render", "-", *flags, input=items_of("taint-rule")).stderr
    steps = (
        "kwokctl create",
        "stage-fast.yaml",
        "Install Kueue",
        "apply --server-side",
        "not-ready",
    )
    assert [said.count(step) for step in steps] == [1] * 5
    assert sorted(steps, key=said.index) == list(steps)
    assert "gets 1.37 only on Linux" in said
    old = run("render", "-", "--kube-version=1.34", input=items_of("taint-rule")).stderr
    assert "DRADeviceTaints=true --kube-runtime-config=resource.k8s.io/v1alpha3=true" in old
