"""What a case holds reaches the scheduler, and a verdict counts only if its reasons agree."""

import json

from ghostgpu.replay.changes import plan_of
from ghostgpu.replay.programs import Programs
from ghostgpu.replay.session import Session, Settings
from ghostgpu.snapshot import read_snapshot
from ghostgpu.transform.pipeline import load_case
from support.builders import node, run, saved
from support.scenario import GPU, HOST, beside, judged, pod, thing


def test_nominations_terminations_budgets_and_spread_are_loaded(programs, tmp_path):
    spread = {
        "maxSkew": 1,
        "topologyKey": HOST,
        "whenUnsatisfiable": "DoNotSchedule",
        "minDomains": 3,
    }
    nominated = pod("a", schedulerName="acme", topologySpreadConstraints=[spread])
    nominated["status"] = {"nominatedNodeName": "n1"}
    leaving = pod("b", nodeName="n1")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    budget = thing(
        "policy/v1", "PodDisruptionBudget", "c", "acme-ml", status={"disruptionsAllowed": 2}
    )
    case = read_snapshot(saved(tmp_path, [node(), nominated, leaving, budget]), workloads=True)
    settings = Settings(Programs(programs), is_held=True)
    fleet = load_case(case, None, ())
    with Session(fleet, settings, lambda *_: None) as session:
        session.run(plan_of(fleet, {}))
        plane = session.plane
        first, second = plane.call("GET", "/api/v1/pods")["items"]
        [loaded] = plane.call("GET", "/apis/policy/v1/poddisruptionbudgets")["items"]
    assert first["status"]["nominatedNodeName"] == "h100-80gb-hbm3-8gpu-0"
    assert first["spec"]["topologySpreadConstraints"][0]["minDomains"] == 3
    assert "deletionTimestamp" in second["metadata"]
    assert loaded["status"]["disruptionsAllowed"] == 2


def test_a_running_pod_still_repels_and_other_reasons_are_not_the_sources(binaries, tmp_path):
    labels = {"acme.io/app": "acme-web"}
    repelled = (
        "0/1 nodes are available: 1 node(s) didn't satisfy existing pods anti-affinity rules."
    )
    items = [
        node(),
        pod("hermit", nodeName="n1", affinity=beside("podAntiAffinity", HOST, labels)),
        judged(pod("repelled", labels=labels), repelled),
        judged(pod("too-large", {GPU: 9}), repelled),
    ]
    said = run("replay", saved(tmp_path, items), f"--binaries={binaries}", "--format=json").stdout
    verdicts = [(each["outcome"], each["reproduced"]) for each in json.loads(said)["pods"]]
    assert verdicts == [("pending", True), ("pending", False)]
