"""A real scheduler gives the source's verdicts from the redacted file alone."""

import json
import random
import re

import pyarrow.parquet as pq
import pytest
import yaml

from ghostgpu.snapshot import Snapshot, read_snapshot, write_snapshot
from support import scenario
from support.builders import DEMO, EXAMPLES, PRIVATE, documents, node, run, saved
from support.draws import draw_node, draw_pod
from support.scenario import GPU, judged, pod, settle, source_verdicts


@pytest.fixture
def replay(binaries):
    def replayed(file, *flags, code=0):
        result = run("replay", file, *flags, env={"KUBEBUILDER_ASSETS": str(binaries)}, code=code)
        return json.loads(result.stdout) if "--format=json" in flags else result

    return replayed


def shared_case(source):
    run(
        "snapshot",
        "--kubeconfig",
        source.kubeconfig_for("reader"),
        "--workloads",
        "-o",
        "night.parquet",
    )
    return run("redact", "night.parquet", "-o", "case.zip", "--map", "names.json")


def translated(value):
    return json.loads(run("translate", "--map", "names.json", input=json.dumps(value)).stdout)


def test_every_kind_of_pending_pod_gets_the_sources_verdict(source, twin, replay):
    scenario.build(source)
    events = len(source.audit_events())
    assert "warning" not in shared_case(source).stderr
    assert {event["verb"] for event in source.audit_events()[events:]} == {"get", "list"}
    assert "secret" not in repr(pq.read_table("night.parquet").to_pylist()).lower()
    assert not PRIVATE.search(repr(list(read_snapshot("case.zip").rows)))

    report = replay("case.zip", "--format=json", "--strict")
    assert not PRIVATE.search(json.dumps(report))
    pods = {each["name"]: each for each in translated(report)["pods"]}
    expected = source_verdicts(source)
    assert len(expected) == 19
    assert {name: each["reasons"] for name, each in pods.items()} == expected
    assert {each["reproduced"] for each in pods.values()} == {True}
    preemptor = pods.pop("acme-preemptor")
    assert [preemptor[key] for key in ("outcome", "node", "victims")] == [
        "preempts",
        "acme-b1.acme.internal",
        ["acme-ml/acme-batch"],
    ]
    assert {each["outcome"] for each in pods.values()} == {"pending"}

    # The same pods are taken whole by a server, for kwok.
    rendered = run("render", "case.zip", "--workloads")
    twin.apply(rendered.stdout)
    own = [p for p in documents(rendered.stdout, "Pod") if "-shares" not in p["metadata"]["name"]]
    assert len(own) == len(source.list("Pod"))
    assert documents(rendered.stdout)[-1]["spec"].get("nodeName") is None
    assert "warning [workloads-approximate]" in rendered.stderr
    run("snapshot", "--kubeconfig", twin.kubeconfig, "-o", "twin.parquet")
    run("diff", "case.zip", "twin.parquet")

    whole = read_snapshot("case.zip")
    rows = [
        row for row in whole.rows if b'"hostPort"' not in row.object or b"reasons" in row.object
    ]
    write_snapshot(Snapshot(whole.metadata, rows), "damaged.zip")
    damaged = replay("damaged.zip", "--strict", code=1)
    assert re.search(r"bound to \S+, NOT as in the source", damaged.stdout)
    assert "warning [not-reproduced]" in damaged.stderr
    assert "and 2 like it" in damaged.stdout


@pytest.mark.parametrize("seed", range(2))
def test_drawn_clusters_and_their_redacted_replays_agree(seed, source, replay):
    generator = random.Random(seed)
    hosts = [f"acme-{number}" for number in range(14)]
    source.create(draw_node(generator, name) for name in hosts)
    waiting = [draw_pod(generator, str(n), hosts, is_sociable=True) for n in range(120)]
    while True:
        source.create(waiting)
        names = {
            item["metadata"]["name"] for item in settle(source) if not item["spec"].get("nodeName")
        }
        if len(names) == len(waiting):
            break
        # A message goes stale as later pods are placed, so ask again until none is.
        waiting = [item for item in waiting if item["metadata"]["name"] in names]
        for name in names:
            source.call("DELETE", f"/api/v1/namespaces/default/pods/{name}?gracePeriodSeconds=0")
    shared_case(source)
    pods = translated(replay("case.zip", "--format=json"))["pods"]
    assert 30 < len(pods) < 100
    assert {each["name"]: each["reasons"] for each in pods} == source_verdicts(source)
    assert all(each["reproduced"] for each in pods)


def test_what_is_not_reproduced_is_said_for_each_pod(replay, tmp_path):
    full = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."
    unbound = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    unsafe = scenario.request("gpu.nvidia.com", f"{scenario.NVIDIA}.uuid.startsWith('GPU-dead')")
    items = [
        node(),
        scenario.resource_slice("n1", scenario.gpus(1)),
        pod("running", {GPU: 4, "cpu": 60}, nodeName="n1"),
        judged(pod("plain", {GPU: 5}), full),
        judged(pod("volume", {"cpu": 2}, volumes=[{"persistentVolumeClaim": {}}]), unbound),
        judged(pod("foreign", {GPU: 4}, schedulerName="acme-scheduler"), "acme is over quota"),
        pod("gated", schedulingGates=[{"name": "acme.io/quota"}]),
        pod("illegal", ports=[{"hostPort": 99999}]),
        *scenario.claiming("unsafe", unsafe),
    ]
    report = replay(saved(tmp_path, items), "--format=json", "--real-names")
    said = {
        each["name"]: (each["outcome"], each["reproduced"], " ".join(each["caveats"]))
        for each in report["pods"]
    }
    assert said.pop("acme-illegal")[2].startswith("the server refused it")
    assert said == {
        "acme-plain": ("pending", True, ""),
        "acme-volume": ("bound", False, "its volumes are not reproduced"),
        "acme-foreign": ("bound", None, "it is for another scheduler, scheduler-0001"),
        "acme-gated": ("gated", None, "nothing here lifts its gate redacted.example/gate-0001"),
        "acme-unsafe": ("left-out", None, "redaction left out a selector of its claim"),
    }
    findings = {each["code"]: each["message"] for each in report["findings"]}
    assert findings.keys() == {"claim-withheld", "not-reproduced", "object-refused"}
    assert "Pass --keep 'gpu.nvidia.com/uuid' " in findings["claim-withheld"]


def test_a_new_workload_preempts_around_a_budget_and_the_oldest_pod(replay, tmp_path):
    def victim(host, started, **labels):
        status = {"phase": "Running", "startTime": f"2026-01-0{started}T00:00:00Z"}
        return pod(host, {GPU: 8}, labels, nodeName=host) | {"status": status}

    budget = scenario.thing("policy/v1", "PodDisruptionBudget", "b", "acme-ml")
    budget["spec"] = {"selector": {"matchLabels": {"acme": "db"}}}
    pods = [victim("n1", 1), victim("n2", 2), victim("n3", 1), victim("n4", 3, acme="db")]
    case = saved(tmp_path, [*(node(f"n{n}") for n in range(1, 5)), *pods, budget])
    urgent = scenario.thing("scheduling.k8s.io/v1", "PriorityClass", "acme-urgent", value=9)
    question = saved(tmp_path, [urgent, pod("new", {GPU: 8}, priorityClassName="acme-urgent")], "f")
    [verdict] = replay(case, "-f", question, "--format=json", "--private")["pods"]
    assert [verdict[key] for key in ("outcome", "node", "victims", "reproduced")] == [
        "preempts",
        "n2",
        ["acme-ml/acme-n2"],
        None,
    ]


def test_another_profile_is_tried_on_sums_alone(replay, tmp_path):
    run("snapshot", "--from", DEMO, "--from", EXAMPLES / "demo-pods.json", "--usage", "-o", "u")
    ignoring = {"name": "NodeResourcesFit", "args": {"ignoredResources": [GPU]}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": "/no/such/file"},
        "profiles": [{"schedulerName": "mine", "pluginConfig": [ignoring]}],
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    flags = ["u", "-f", EXAMPLES / "pending-pod.yaml", "--format=json"]
    default, other = replay(*flags), replay(*flags, "--scheduler-config=config.yaml")
    assert [report["pods"][0]["outcome"] for report in (default, other)] == ["pending", "bound"]
    assert "occupancy-summed" in str(default["findings"])


def test_a_pod_whose_claim_is_missing_costs_no_other_verdict(binaries, tmp_path):
    orphan = scenario.pod("a", resourceClaims=[{"name": "it", "resourceClaimName": "absent"}])
    file = saved(tmp_path, [node(), orphan, scenario.pod("b")])
    said = run("replay", file, f"--binaries={binaries}", "--format=json").stdout
    first, second = json.loads(said)["pods"]
    assert (first["outcome"], second["outcome"]) == ("left-out", "bound")
    assert "claims is missing" in first["caveats"][0]
    assert "claims is not in the input" in run("fit", file).stdout
