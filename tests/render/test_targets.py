"""Targets other than kwok: their schemas on a real server, and the rules that schemas miss."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ghostgpu.cli import options
from ghostgpu.render import stage
from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.privacy.aliases import is_aliased
from support.builders import (
    DEMO,
    EXAMPLES,
    H100,
    ROOT,
    all_cases,
    case,
    documents,
    fault,
    node,
    rendered,
    run,
    synthesised,
)
from support.control_plane import wait_for
from support.probes import verdicts

DEMO_ITEMS = json.loads(DEMO.read_text())["items"]
P5 = H100 | {"node.kubernetes.io/instance-type": "p5.48xlarge"}


def by_name(objects):
    return {each["metadata"]["name"]: each["spec"] for each in objects}


def test_the_command_offers_every_target():
    assert sorted(options.TARGETS) == stage.TARGETS


@pytest.mark.parametrize("target", ["operator", "kai", "kueue", "stages", "karpenter"])
def test_output_passes_strict_validation(target, bare, needs):
    schemas = Path(os.environ.get("GHOSTGPU_CRDS") or ROOT / ".cache" / "schemas")
    needs(any(schemas.glob("*")), "other projects' schemas, which `make schemas` downloads")
    if not bare.kubectl("get", "crds", "-o", "name"):
        bare.kubectl("create", "-f", schemas)
        bare.kubectl("wait", "--for=condition=Established", "crds", "--all")
    for items, flags in ((all_cases(), []), (DEMO_ITEMS, ["--keep=*", "--run-time=1m-5m"])):
        manifests = run("render", "-", f"--target={target}", *flags, input=items).stdout
        accepted = bare.apply(manifests, "--dry-run=server").splitlines()
        assert len(accepted) == len(documents(manifests)) > 1


def test_the_operators_budget_covers_every_profile_and_partition():
    objects = rendered(all_cases(), "--target=operator", "--nodes=false")
    assert {each["kind"] for each in objects} == {"GPUModel", "GPUPool"}
    models = by_name(each for each in objects if each["kind"] == "GPUModel")
    cut = [pool for pool in by_name(objects).values() if pool["sharingMode"] == "mig"]
    assert len(cut) > 10
    for pool in cut:
        model = models[pool["modelRef"]]
        profiles = {profile["name"]: profile for profile in model["migProfiles"]}
        partition = [
            profiles[part["profile"]]
            for part in pool.get("migPartition", ())
            for _ in range(part["count"])
        ]
        for chosen in (partition, *([profile] for profile in profiles.values())):
            for field in ("memory", "slices"):
                assert sum(amount(each[field]) for each in chosen) <= amount(
                    model["migBudget"][field]
                )


def test_the_operator_gets_topology_bare_nodes_and_warnings_for_what_it_lacks():
    result = run("render", "-", "--target=operator", input=DEMO_ITEMS + case("mock-single-mig-on"))
    pools = by_name(documents(result.stdout, "GPUPool"))
    assert pools["gb200-4gpu"]["topology"] == {"nvlinkDomainSize": 36}
    assert pools["h200-8gpu"]["topology"] == {"numaAware": True, "nvlinkDomainSize": 4}
    assert pools["h100-80gb-hbm3-8gpu-mig"]["gpusPerNode"] == 56
    for each in documents(result.stdout, "Node"):
        assert each["metadata"]["labels"]["ghostgpu.dev/pool"] in pools
        assert "nvidia" not in str(each["status"])
    labels = documents(result.stdout, "Node")[0]["metadata"]["labels"]
    assert ("nvidia.com/gpu.family" in labels, "nvidia.com/gpu.count" in labels) == (True, False)
    for code in ("mig-nonuniform", "mig-single", "not-expressible", "pool-left-out"):
        assert f"warning [{code}]" in result.stderr


def test_kai_quotas_are_in_its_units_and_add_up():
    queues = by_name(
        rendered(
            case("mock-mixed-some-whole") + case("mock-dra-whole-gpus"),
            "--target=kai",
            kind="Queue",
        )
    )
    parent = queues.pop("ghostgpu")["resources"]
    assert {name: each["quota"] for name, each in parent.items()} == {
        "gpu": 4 + 28 + 8,
        "cpu": 127_000,
        "memory": 2 * 538_365,
    }
    for leaf in queues.values():
        assert leaf["parentQueue"] == "ghostgpu"
        assert [each["limit"] for each in leaf["resources"].values()] == [-1] * 3


def test_kai_gets_a_topology_for_each_set_of_levels_and_a_warning_of_mixed_vendors():
    result = run("render", DEMO, "--target=kai")
    levels = {
        name: [level["nodeLabel"].rpartition("/")[2] for level in spec["levels"]]
        for name, spec in by_name(documents(result.stdout, "Topology")).items()
    }
    assert levels == {
        "ghostgpu": ["zone", "gpu.clique", "hostname"],
        "ghostgpu-2": ["zone", "hostname"],
    }
    assert "h100-80gb-hbm3-8gpu: ghostgpu-2" in result.stderr
    assert "warning [kai-mixed-vendors]" in result.stderr


@pytest.mark.parametrize(
    ("name", "is_doubled"),
    [("dra-v1-half-mig-plus-device-plugin", True), ("mock-gb200-clique", False)],
)
def test_kai_is_warned_of_cards_that_it_counts_twice(name, is_doubled):
    assert (
        "kai-double-count" in run("render", "-", "--target=kai", input=case(name)).stderr
    ) == is_doubled


def test_kueue_follows_its_webhooks_rules():
    objects = rendered(all_cases(), "--target=kwok", "--target=kueue")
    kinds = {
        kind: by_name(o for o in objects if o["kind"] == kind)
        for kind in ("ResourceFlavor", "ClusterQueue", "Topology")
    }
    nodes = [each for each in objects if each["kind"] == "Node"]
    quota = {}
    for queue in kinds["ClusterQueue"].values():
        [group] = queue["resourceGroups"]
        assert queue["namespaceSelector"] == {}
        assert len(group["flavors"]) * len(group["coveredResources"]) <= 512
        for flavor in group["flavors"]:
            assert [each["name"] for each in flavor["resources"]] == group["coveredResources"]
            quota[flavor["name"]] = {
                each["name"]: amount(each["nominalQuota"]) for each in flavor["resources"]
            }
    for name, flavor in kinds["ResourceFlavor"].items():
        members = [
            n for n in nodes if flavor["nodeLabels"].items() <= n["metadata"]["labels"].items()
        ]
        for resource in {*quota[name], *members[0]["status"]["allocatable"]}:
            assert resource.endswith("/devices") or quota[name].get(resource, 0) == sum(
                amount(n["status"]["allocatable"].get(resource)) for n in members
            )
        is_dra = any(value for key, value in quota[name].items() if key.endswith("/devices"))
        assert ("topologyName" in flavor) != is_dra
        for level in () if is_dra else kinds["Topology"][flavor["topologyName"]]["levels"]:
            assert all(level["nodeLabel"] in each["metadata"]["labels"] for each in members)


def test_stages_outweigh_kwoks_own_and_bound_the_time():
    drawn, annotated = by_name(rendered([node()], "--target=stages", "--run-time=30s-2m")).values()
    assert drawn["delay"] == {"durationMilliseconds": 30_000, "jitterDurationMilliseconds": 120_000}
    assert "jitterDurationMilliseconds" not in annotated["delay"]
    assert min(drawn["weight"], annotated["weight"]) >= 1


def test_stages_select_running_gpu_job_pods(needs):
    jq = needs(shutil.which("jq"), "jq")

    def matches(expression, pod):
        found = subprocess.run(
            [jq, "-r", f"({expression['key']}) // empty"],
            input=json.dumps(pod),
            text=True,
            capture_output=True,
            check=True,
        ).stdout.split()
        if expression["operator"] == "In":
            return bool(set(found) & set(expression["values"]))
        return bool(found) == (expression["operator"] == "Exists")

    stages = by_name(rendered([node()], "--target=stages")).values()

    def selected(spec, **metadata):
        pod = {
            "metadata": {"ownerReferences": [{"kind": "Job"}], **metadata},
            "spec": spec,
            "status": {"phase": "Running"},
        }
        return [
            all(matches(each, pod) for each in s["selector"]["matchExpressions"]) for s in stages
        ]

    gpu = {"containers": [{}, {"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
    assert selected(gpu) == selected({"resourceClaims": [{}]}) == [True, False]
    assert selected(gpu, annotations={"ghostgpu.dev/run-time": "5s"}) == [False, True]
    assert selected({"containers": [{}]}) == selected(gpu, ownerReferences=None) == [False, False]


def test_karpenter_pins_labels_to_the_types_that_carry_them():
    result = run(
        "render",
        "-",
        "--target=karpenter",
        "--node-class=AKSNodeClass/gpu",
        input=[node(name, P5) for name in "ab"],
    )
    [pool] = by_name(documents(result.stdout)).values()
    assert pool["template"]["metadata"]["labels"] == H100
    assert pool["template"]["spec"] == {
        "nodeClassRef": {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "gpu"},
        "requirements": [
            {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["p5.48xlarge"]}
        ],
    }
    assert pool["limits"] == {"cpu": "128", "nvidia.com/gpu": "16"}
    assert "paid machines" in result.stderr


def test_karpenter_buys_as_the_fleet_did_and_ignores_readiness_taints():
    for flags in ([], ["--keep=*"]):
        text = run("render", fault("releases/karpenter.json"), "--target=karpenter", *flags).stdout
        [pool] = by_name(documents(text)).values()
        spec = pool["template"]["spec"]
        assert [each["values"] for each in spec["requirements"]] == [
            ["g5.2xlarge"],
            ["on-demand"],
            ["us-east-1a"],
        ]
        assert [each["key"] for each in spec["taints"]] == ["nvidia.com/gpu"]


def test_karpenter_keeps_each_nodes_lasting_taints():
    booting = {"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}
    teams = [{"key": "team", "value": name, "effect": "NoSchedule"} for name in "ab"]
    items = [node(taint["value"], P5, taints=[taint, booting]) for taint in teams]
    pools = by_name(rendered(items, "--target=karpenter", "--keep=*")).values()
    assert [pool["template"]["spec"]["taints"] for pool in pools] == [teams[:1], teams[1:]]


def test_karpenter_warns_for_every_node_pool_of_a_pool():
    keys = ("dedicated", "sku")
    items = [
        node(k, P5, taints=[{"key": k, "value": "acme", "effect": "NoSchedule"}]) for k in keys
    ]
    said = run("render", "-", "--target=karpenter", input=items).stderr
    [line] = [line for line in said.splitlines() if "karpenter-taints-left-out" in line]
    assert all(part in line for part in ("(2 nodes)", "--keep dedicated", "--keep sku"))


def test_karpenter_never_prints_an_alias_and_says_what_to_keep():
    key = "karpenter.k8s.aws/ec2nodeclass"
    items = [*DEMO_ITEMS, node("classy", P5 | {key: "acme", "kubernetes.io/arch": "arm64"})]
    result = run("render", "-", "--target=karpenter", input=items + all_cases())
    assert not is_aliased(result.stdout)
    globs = set(re.findall(r"--keep ([\w./-]*\w)", result.stderr))
    assert {key, "dedicated", "nvidia.com/mig.config", "nvidia.com/device-plugin.config"} <= globs

    objects = rendered(items, "--target=karpenter", *(f"--keep={glob}" for glob in globs))
    assert "'name': 'acme'" in str(objects)
    overlays = by_name(each for each in objects if each["kind"] == "NodeOverlay")
    assert overlays["gg-tesla-t4-4gpu-shared"]["capacity"] == {"nvidia.com/gpu": "16"}
    assert overlays["gg-a100-sxm4-80gb-8gpu-mig"]["capacity"]["nvidia.com/mig-1g.10gb"] == "22"


def test_kind_gets_only_labels_that_a_kubelet_accepts(tmp_path):
    labels = {"node-role.kubernetes.io/worker": "", "topology.kubernetes.io/rack": "a"}
    fleet = synthesised(
        tmp_path,
        {"instance_type": "p5.48xlarge", "nodes": 9, "zones": ["us-west-2a"], "labels": labels},
    )
    [config] = rendered(fleet, "--target=kind")
    assert [each["role"] for each in config["nodes"]] == ["control-plane", "worker", "worker"]
    reserved = {key for key in config["nodes"][1]["labels"] if "kubernetes.io" in key}
    assert reserved == {"node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"}
    assert labels.keys() <= rendered(fleet, "--target=kind-nodes")[0]["metadata"]["labels"].keys()


def test_the_kind_example_works_on_stand_in_nodes(bare):
    bare.create(node(name, {}, {}) for name in ("ghostgpu-worker", "ghostgpu-worker2"))
    run("synth", EXAMPLES / "kind" / "fleet.yaml", "-o", "kind.parquet")
    manifests = run("render", "kind.parquet", "--target=kind-nodes").stdout
    for _ in range(2):
        bare.apply(manifests, "--server-side", "--force-conflicts")
        bare.apply(manifests, "--server-side", "--force-conflicts", "--subresource=status")
    bare.kubectl("apply", "-f", EXAMPLES / "kind" / "pods.yaml")
    nodes = {each["metadata"]["name"]: each for each in bare.list("Node")}
    for vendor in ("nvidia", "amd"):
        [host] = wait_until_placed(bare, [f"{vendor}-test"]).values()
        assert (
            nodes[host]["status"]["capacity"].items()
            >= {f"{vendor}.com/gpu": "2", "cpu": "64"}.items()
        )
        assert nodes[host]["spec"]["taints"][0]["key"] == "gpu"
        assert "ghostgpu.dev/pool" in nodes[host]["metadata"]["labels"]


def wait_until_placed(plane, names):
    return wait_for(
        lambda: all((found := verdicts(plane, names)).values()) and found, "placement", 30
    )


def test_the_example_workloads_land_on_the_right_cards(bare):
    run("synth", EXAMPLES / "kai" / "fleet.yaml", "-o", "fleet.parquet")
    bare.apply(run("render", "fleet.parquet").stdout)
    queues = by_name(documents(run("render", "fleet.parquet", "--target=kai").stdout, "Queue"))
    text = (EXAMPLES / "kai" / "workloads.yaml").read_text()
    bare.apply(text, "--dry-run=server")
    names = []
    # There is no Job controller here, nor KAI, so the pods are made and given to kube-scheduler.
    for workload in documents(text):
        spec = workload["spec"]
        template = spec["template"]
        assert template["spec"].pop("schedulerName") == "kai-scheduler"
        assert "parentQueue" in queues[template["metadata"]["labels"]["kai.scheduler/queue"]]
        for index in range(spec.get("parallelism") or spec.get("replicas") or 1):
            names.append(f"{workload['metadata']['name']}-{index}")
            template["metadata"]["name"] = names[-1]
            bare.create([{"apiVersion": "v1", "kind": "Pod", **template}])
    labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in bare.list("Node")}
    hosts = wait_until_placed(bare, names)
    cards = {
        (name[:-2], labels[host]["nvidia.com/gpu.product"].split("-")[1])
        for name, host in hosts.items()
    }
    assert cards == {
        ("one-gpu", "T4"),
        ("two-gpus", "A100"),
        ("zone-pinned", "V100"),
        ("spread", "T4"),
        ("serving", "A100"),
    }
    assert labels[hosts["zone-pinned-0"]]["topology.kubernetes.io/zone"] == "us-west-2b"
    assert len({host for name, host in hosts.items() if name.startswith("spread")}) == 4
