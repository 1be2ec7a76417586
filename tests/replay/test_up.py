"""A twin works as a cluster does, under the names of its file."""

import json
import re
import tempfile

import pytest
from kubernetes import client

from ghostgpu.replay import loading, up
from ghostgpu.replay.storing import store_pods
from ghostgpu.snapshot import GhostgpuError
from support import scenario
from support.builders import (
    DEMO,
    H100,
    PRIVATE,
    all_cases,
    device_class,
    documents,
    gpus,
    node,
    resource_slice,
    run,
    saved,
)
from support.control_plane import wait_for
from support.incidents import owned, running
from support.scenario import DRA, GPU, HOST, request, thing
from support.twins import deployment, job, twin_of


def codes(kubectl):
    return {each.code for each in kubectl.twin.findings}


def captured(tmp_path, items):
    run("snapshot", "--from", saved(tmp_path, items), "--workloads", "-o", "raw.parquet")
    return "raw.parquet"


def test_jobs_end_deployments_roll_and_drains_finish(binaries, tmp_path):
    with twin_of(saved(tmp_path, [node("a"), node("b")]), binaries, run_time="1h") as kubectl:
        assert codes(kubectl) == {"twin-bare"}
        assert kubectl("config current-context") == "ghostgpu-twin\n"
        kubectl.apply(
            job("short", 2, annotations={"ghostgpu.dev/run-time": "1s"}),
            job("odd", annotations={"ghostgpu.dev/run-time": "soon"}),
            job("long", nodeSelector={HOST: "a"}),
            deployment("web", 2),
        )
        kubectl.wait("condition=Complete", "job/short")
        kubectl.wait("condition=Failed", "job/odd")
        assert kubectl.get("pods -l job-name=odd")[0]["status"]["reason"] == "InvalidRunTime"

        kubectl("rollout status deployment/web")
        before = {each["metadata"]["name"] for each in kubectl.get("pods -l app=web")}
        kubectl("set image deployment/web main=other")
        kubectl("rollout status deployment/web")
        kubectl.wait("delete", " ".join(f"pod/{name}" for name in before))

        kubectl("drain a --timeout=2m")
        kubectl("rollout status deployment/web")
        assert kubectl.hosts("-l app=web") == ["b", "b"]
        # Its pod was killed, which is no success.
        kubectl.wait("condition=Failed", "job/long")


def test_claims_are_made_from_templates_and_captured_ones_are_freed(binaries, tmp_path):
    claim, holder = scenario.claiming("held", request("gpu.nvidia.com"), nodeName="a")
    device = {"request": "acme-device", "driver": "gpu.nvidia.com", "pool": "a", "device": "gpu-0"}
    claim["status"] = {
        "allocation": {"devices": {"results": [device]}},
        "reservedFor": [{"resource": "pods", "name": "acme-held"}],
    }
    two = {"spec": {"devices": request("gpu.nvidia.com", count=2)}}
    items = [
        node("a", {}, {}),
        resource_slice("a", gpus(2)),
        device_class("gpu.nvidia.com", "device.driver == 'gpu.nvidia.com'"),
        thing(DRA, "ResourceClaimTemplate", "acme-two", "acme-ml", spec=two),
        claim,
        holder,
    ]
    claims = [{"name": "it", "resourceClaimTemplateName": "acme-two"}]
    with twin_of(captured(tmp_path, items), binaries, run_time=1) as kubectl:
        kubectl.apply(job("both", cards=0, namespace="acme-ml", resourceClaims=claims))
        wait_for(lambda: "cannot allocate" in kubectl("get events -n acme-ml"), "a refusal")
        kubectl("delete pod acme-held -n acme-ml")
        kubectl.wait("condition=Complete", "job/both -n acme-ml")


def production():
    quota = {"hard": {f"requests.{GPU}": "10"}}
    disk = thing("storage.k8s.io/v1", "StorageClass", "acme-disk", provisioner="acme.io/disk")
    return [
        node(
            "acme-a", H100 | {"acme.io/rack": "acme-1"}, taints=[scenario.taint("acme.io/t", "x")]
        ),
        thing("v1", "Namespace", "acme-ml", labels={"acme.io/tier": "acme-core"}),
        thing("scheduling.k8s.io/v1", "PriorityClass", "acme-high", value=1000),
        thing("node.k8s.io/v1", "RuntimeClass", "acme-runtime", handler="acme"),
        thing("v1", "ResourceQuota", "acme-q", "acme-ml", spec=quota, status=quota),
        disk | {"volumeBindingMode": "Immediate"},
        *scenario.bound_volume("data"),
        owned(running("holder", "acme-a", 6), "Job", "acme-old"),
        owned(running("agent", "acme-a"), "DaemonSet", "acme-agent"),
    ]


def production_job(name, cards):
    return job(
        name,
        cards=cards,
        namespace="acme-ml",
        nodeSelector={"acme.io/rack": "acme-1"},
        tolerations=[{"key": "acme.io/t", "value": "x"}],
        runtimeClassName="acme-runtime",
        serviceAccountName="acme-account",
        volumes=[
            {"name": n, "persistentVolumeClaim": {"claimName": f"acme-{n}"}}
            for n in ("data", "new")
        ],
    )


def test_productions_manifests_apply_unchanged_and_captured_pods_hold_their_room(
    binaries, tmp_path
):
    with twin_of(captured(tmp_path, production()), binaries, run_time=1) as kubectl:
        assert codes(kubectl) == set()
        assert kubectl.get("node acme-a")["spec"]["taints"] == [scenario.taint("acme.io/t", "x")]
        assert kubectl.get("priorityclass acme-high")["value"] == 1000
        assert kubectl.get("ns acme-ml")["metadata"]["labels"]["acme.io/tier"] == "acme-core"
        kubectl.apply(scenario.volume_claim("new", storageClassName="acme-disk"))
        kubectl.apply(production_job("fits", 2))
        kubectl.wait("condition=Complete", "job/fits -n acme-ml")

        kubectl.apply(production_job("waits", 4), production_job("too-much", 5))
        for said in ("Insufficient nvidia.com/gpu", "exceeded quota: acme-q"):
            wait_for(lambda said=said: said in kubectl("get events -n acme-ml"), said)
        kubectl("delete job too-much -n acme-ml")
        assert kubectl.get("pod acme-holder -n acme-ml")["status"]["phase"] == "Running"
        assert "evicting pod acme-ml/acme-holder" in kubectl("drain acme-a --timeout=2m")
        kubectl("uncordon acme-a")
        kubectl.wait("condition=Complete", "job/waits -n acme-ml")
        assert kubectl.get("pod acme-agent -n acme-ml")["status"]["phase"] == "Running"


def test_an_empty_twin_keeps_all_but_the_pods_and_takes_changes(binaries, tmp_path):
    file, changes = captured(tmp_path, production()), ["--add", "acme-a=1"]
    with twin_of(file, binaries, empty=True, run_time=1, changes=changes) as kubectl:
        assert kubectl.get("pods -A") == []
        assert len(kubectl.get("nodes")) == 2
        kubectl.apply(scenario.volume_claim("new", storageClassName="acme-disk"))
        kubectl.apply(production_job("whole", 8))
        kubectl.wait("condition=Complete", "job/whole -n acme-ml")


@pytest.mark.parametrize(("allowed", "code"), [(0, 1), (1, 0)])
def test_a_drain_meets_a_budget_as_in_the_source(allowed, code, binaries, tmp_path):
    pods = [owned(running(name, "a"), "ReplicaSet", "acme-web") for name in "xy"]
    for each in pods:
        each["metadata"]["labels"] = {"app": "web"}
    spec = {"maxUnavailable": allowed, "selector": {"matchLabels": {"app": "web"}}}
    status = {"disruptionsAllowed": allowed}
    budget = thing("policy/v1", "PodDisruptionBudget", "b", "acme-ml", spec=spec, status=status)
    with twin_of(captured(tmp_path, [node("a"), *pods, budget]), binaries) as kubectl:
        kubectl.wait("jsonpath={.status.currentHealthy}=2", "pdb/b -n acme-ml")
        said = kubectl(f"drain a --timeout={3 if code else 60}s", code=code)
        assert ("disruption budget" in said) == bool(code)


def every_object(kubectl):
    kinds = kubectl("api-resources --verbs=list -o name").split()
    return kubectl(
        f"get {','.join(each for each in kinds if 'componentstatus' not in each)} -A -o json"
    )


@pytest.mark.parametrize("is_redacted", [False, True])
def test_a_snapshot_of_the_twin_has_no_diff_from_its_source(is_redacted, source, binaries):
    scenario.build(source)
    flags = ["--workloads", *(["--redact"] if is_redacted else [])]
    run("snapshot", "--kubeconfig", source.kubeconfig, *flags, "-o", "source")
    with twin_of("source", binaries) as kubectl:
        run("snapshot", "--kubeconfig", kubectl.twin.kubeconfig, "--workloads", "-o", "twin")
        assert ("twin-aliased" in codes(kubectl)) == is_redacted
        assert bool(PRIVATE.search(every_object(kubectl))) != is_redacted
        assert "secret-" not in every_object(kubectl)
    run("diff", "source", "twin", "--all-nodes")


@pytest.mark.parametrize("depth", [[], ["--usage"]])
def test_nor_has_a_twin_of_other_peoples_nodes(depth, binaries, tmp_path):
    pods = json.loads(DEMO.with_name("demo-pods.json").read_text())["items"]
    items = [*json.loads(DEMO.read_text())["items"], *pods] if depth else all_cases()
    run("snapshot", "--from", saved(tmp_path, items), *depth, "-o", "source")
    with twin_of("source", binaries) as kubectl:
        run("snapshot", "--kubeconfig", kubectl.twin.kubeconfig, *depth, "-o", "twin")
    run("diff", "source", "twin")


def test_render_private_prints_the_names_that_up_has(binaries, tmp_path):
    items = production()
    items[0]["metadata"]["labels"][HOST] = "acme-short"
    file = captured(tmp_path, items)
    printed = run("render", file, "--private", "--workloads")
    assert "note [real-names]" in printed.stderr
    with twin_of(file, binaries) as kubectl:
        for kind in ("Node", "Pod", "PriorityClass", "ResourceQuota"):
            there = {each["metadata"]["name"] for each in kubectl.get(f"{kind} -A")}
            here = {each["metadata"]["name"] for each in documents(printed.stdout, kind)}
            assert here == {name for name in there if not name.startswith("system-")}
    [plain] = documents(run("render", file, "--private").stdout, "Node")
    assert plain["metadata"]["labels"][HOST] == "acme-short"
    assert not PRIVATE.search(run("render", file, "--workloads").output)


def test_the_source_refuses_the_nodes_of_render_private(source, tmp_path):
    real = node("acme-a", providerID="aws:///i-1")
    source.create([real])
    printed = run("render", saved(tmp_path, [real]), "--private").stdout
    with pytest.raises(AssertionError, match="may not change providerID"):
        source.apply(json.dumps(documents(printed, "Node")[0]))
    assert "taints" not in source.list("Node")[0]["spec"]


def test_two_twins_run_at_once_and_each_has_a_client(binaries, tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:9")
    one, other = (saved(tmp_path, [node(name)], name) for name in ("one", "other"))
    with up(one, binaries=binaries) as first, up(other, binaries=binaries) as second:
        for twin, name in ((first, "one"), (second, "other")):
            assert isinstance(twin.api_client, client.ApiClient)
            [found] = client.CoreV1Api(twin.api_client).list_node().items
            assert found.metadata.name == name
    assert not first.kubeconfig.parent.exists()


def test_bad_arguments_are_explained(binaries):
    for settings, said in [
        ({"run_time": "soon"}, "is not a duration"),
        ({"target": "slurm"}, "Use kueue or kai"),
        ({"target": "kai"}, "`ghostgpu setup kai`"),
        ({"changes": ["--drain", "nowhere"]}, "no node or pool is nowhere"),
    ]:
        with (
            pytest.raises(GhostgpuError, match=re.escape(said)),
            up(DEMO, binaries=binaries, **settings),
        ):
            pytest.fail("it started")


@pytest.mark.parametrize("folder", ["", "x" * 100])
def test_like_pods_are_whole_however_they_are_loaded(folder, binaries, tmp_path, monkeypatch):
    if folder:
        (tmp_path / folder).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / folder))
    stored = []
    monkeypatch.setattr(
        loading, "store_pods", lambda *a: stored.append(store_pods(*a)) or stored[0]
    )
    pods = [owned(running(str(n), "ab"[n % 2], 1), "ReplicaSet", "acme-web") for n in range(15)]
    with twin_of(captured(tmp_path, [node("a"), node("b"), *pods]), binaries) as kubectl:
        assert stored == [0 if folder else 14]
        assert kubectl.hosts("-A") == ["a"] * 8 + ["b"] * 7
        assert len(re.findall(r"1/1 +Running", kubectl("get pods -A"))) == 15
        kubectl.apply(job("two", 2))
        kubectl.wait_for_hosts("", 1)
        kubectl("label pods --all -n acme-ml seen=yes")
        kubectl("drain a --timeout=1m")
        assert kubectl.hosts("-n acme-ml") == ["b"] * 7
