"""A pod that waits for its volume is reproduced, and `fit` agrees with the scheduler."""

import json

from ghostgpu.snapshot import read_snapshot
from support.builders import H100, PRIVATE, node, run, saved
from support.scenario import (
    GPU,
    HOST,
    ZONE,
    bound_volume,
    mounting,
    pod,
    settle,
    source_verdicts,
    thing,
    volume_claim,
)


def build(source):
    def in_zone(key, value):
        return {
            "required": {
                "nodeSelectorTerms": [
                    {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
                ]
            }
        }

    late = thing("storage.k8s.io/v1", "StorageClass", "acme-late", provisioner="acme.io/disk")
    late["volumeBindingMode"] = "WaitForFirstConsumer"
    late["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": ["acme-b"]}]}]
    nodes = [node("acme-gpu", H100 | {ZONE: "acme-a"}), node("acme-cpu", {ZONE: "acme-b"}, {})]
    source.create([*nodes, thing("v1", "Namespace", "acme-ml"), late])
    source.create(bound_volume("zone", nodeAffinity=in_zone(ZONE, "acme-b")))
    source.create(bound_volume("local", nodeAffinity=in_zone(HOST, "acme-cpu")))
    source.create(
        bound_volume("labelled", {"failure-domain.beta.kubernetes.io/zone": "acme-b__acme-c"})
    )
    source.create(bound_volume("single", accessModes=["ReadWriteOncePod"]))
    source.create(bound_volume("leaving"))
    source.call("DELETE", "/api/v1/namespaces/acme-ml/persistentvolumeclaims/acme-leaving")
    source.create([volume_claim("late", storageClassName="acme-late"), volume_claim("unbound")])
    source.set_status(volume_claim("unbound"), phase="Pending")
    source.create([pod("holder", nodeName="acme-cpu", volumes=mounting("single"))])
    names = ("zone", "local", "labelled", "single", "leaving", "late", "unbound", "missing")
    source.create(pod(name, {GPU: 1}, volumes=mounting(name)) for name in names)
    settle(source)


def answers(*arguments):
    said = run(*arguments, "--format=json").stdout
    assert not PRIVATE.search(said)
    pods = json.loads(run("translate", "--map=map", input=said).stdout)["pods"]
    return {each["name"]: each for each in pods}


def test_every_wait_for_a_volume_is_reproduced_from_the_zip_alone(source, twin, binaries):
    build(source)
    expected = source_verdicts(source)
    assert len(expected) == 8
    assert "node(s) didn't match PersistentVolume's node affinity" in expected["acme-zone"]
    run(
        "snapshot",
        "--kubeconfig",
        source.kubeconfig,
        "--workloads",
        "--redact",
        "-o",
        "case.zip",
        "--map=map",
    )
    assert not PRIVATE.search(repr(list(read_snapshot("case.zip").rows)))

    replayed = answers("replay", "case.zip", f"--binaries={binaries}", "--strict")
    assert {name: each["reasons"] for name, each in replayed.items()} == expected
    fitted = answers("fit", "case.zip")
    assert fitted.pop("acme-single")["undecided"] == ["a volume for one pod"]
    for name, each in fitted.items():
        assert (each["fits"], each["reasons"]) == (False, expected[name])

    twin.apply(run("render", "case.zip", "--workloads", "--no-kwok-taint").stdout)
    settle(twin)
    in_twin = json.loads(
        run("translate", "--map=map", input=json.dumps(source_verdicts(twin))).stdout
    )
    assert in_twin["acme-zone"] == expected["acme-zone"]


def test_a_volume_that_is_made_for_its_pod_lets_it_bind(binaries, tmp_path):
    late = thing("storage.k8s.io/v1", "StorageClass", "acme-late", provisioner="acme.io/disk")
    late["volumeBindingMode"] = "WaitForFirstConsumer"
    items = [
        node(),
        late,
        volume_claim("a", storageClassName="acme-late"),
        pod("a", volumes=mounting("a")),
    ]
    said = run("replay", saved(tmp_path, items), f"--binaries={binaries}", "--format=json").stdout
    [verdict] = json.loads(said)["pods"]
    assert (verdict["outcome"], "taken to be provisioned" in verdict["caveats"][0]) == (
        "bound",
        True,
    )


def test_a_claim_that_a_dump_does_not_show_is_not_taken_for_missing(tmp_path):
    said = run("fit", saved(tmp_path, [node(), pod("a", volumes=mounting("a"))]), "--format=json")
    [answer] = json.loads(said.stdout)["pods"]
    assert (answer["fits"], answer["undecided"]) == (None, ["volumes"])
