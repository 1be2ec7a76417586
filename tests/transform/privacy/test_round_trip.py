"""Translating a redacted case gives back the original, less what is declared to be dropped."""

import json
import random
import re
from collections import Counter

import pytest

from ghostgpu.snapshot import read_snapshot
from support import scenario
from support.builders import node, run, saved
from support.planting import every_explaining_field
from support.scenario import HOST, TEAM, ZONE, beside, pod, thing

# Times become an order or an age, and messages become known phrases.
DROPPED = {
    "created",
    "started",
    "age",
    "lastSeen",
    "deletionTimestamp",
    "message",
    "reasons",
    "phrases",
}


def draw_case(generator):
    """No name is used for two kinds of thing, so each must have exactly one alias."""

    def any_of(family):
        return f"acme-{family}-{generator.randrange(3)}"

    def labels():
        return {f"acme.io/{any_of('key')}": any_of("value") for _ in range(generator.randrange(3))}

    def drawn(number):
        space, kind = any_of("space"), generator.choice(["podAffinity", "podAntiAffinity"])
        spread = {"maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spread |= {
            "minDomains": generator.randrange(2, 9),
            "labelSelector": {"matchLabels": labels()},
        }
        item = pod(
            f"pod-{number}",
            {"cpu": "1", f"acme.io/{any_of('resource')}": "2"},
            labels(),
            namespace=space,
            nodeName=generator.choice(["", any_of("node")]),
            nodeSelector={HOST: any_of("node"), TEAM: any_of("team")},
            affinity=beside(kind, TEAM, labels(), namespaces=[any_of("space")]),
            topologySpreadConstraints=[spread],
            tolerations=[{"key": TEAM, "operator": "Equal", "value": any_of("team")}],
            priorityClassName=any_of("priority"),
            resourceClaims=[{"name": "acme-it", "resourceClaimName": f"acme-claim-{number}"}],
        )
        owner = {"kind": "Job", "name": any_of("job"), "controller": True}
        item["metadata"]["ownerReferences"] = [owner]
        item["status"] = {"nominatedNodeName": any_of("node")}
        claim = thing(scenario.DRA, "ResourceClaim", f"acme-claim-{number}", space)
        claim["spec"] = {"devices": scenario.request(any_of("class"), count=2)}
        claim["status"] = {"reservedFor": [{"name": item["metadata"]["name"]}]}
        budget = thing("policy/v1", "PodDisruptionBudget", f"acme-budget-{number}", space)
        budget["spec"] = {"selector": {"matchLabels": labels()}}
        budget["status"] = {"disruptionsAllowed": generator.randrange(1, 5)}
        return [item, claim, budget]

    return [
        *(node(f"acme-node-{n}", {TEAM: any_of("team")}) for n in range(3)),
        *(thing("v1", "Namespace", f"acme-space-{n}", labels=labels()) for n in range(3)),
        *(
            thing("scheduling.k8s.io/v1", "PriorityClass", f"acme-priority-{n}", value=n)
            for n in range(3)
        ),
        *(item for number in range(8) for item in drawn(number)),
    ]


def without_drops(value):
    if isinstance(value, dict):
        return {key: without_drops(item) for key, item in value.items() if key not in DROPPED}
    return list(map(without_drops, value)) if isinstance(value, list) else value


def workloads(file, translate=str):
    rows = [
        [row.kind, json.loads(row.object)] for row in read_snapshot(file).rows if row.is_workload
    ]
    rows = json.loads(translate(json.dumps(rows)))
    return sorted(json.dumps(without_drops(row), sort_keys=True) for row in rows)


def round_trip(items, folder):
    run("snapshot", "--from", saved(folder, items), "--workloads", "-o", "raw")
    run("redact", "raw", "-o", "safe", "--map", "map")
    back = workloads("safe", lambda text: run("translate", "--map=map", input=text).stdout)
    assert back == workloads("raw")
    return "".join(back)


@pytest.mark.parametrize("seed", range(5))
def test_a_drawn_case_comes_back_and_each_name_has_one_alias(seed, tmp_path):
    items = draw_case(random.Random(seed))
    back = round_trip(items, tmp_path)
    for key in ("minDomains", "disruptionsAllowed"):
        given, kept = (re.findall(rf'"{key}": \d', text) for text in (json.dumps(items), back))
        assert sorted(given) == sorted(kept)
    tables = json.loads((tmp_path / "map").read_text())
    del tables["twin-node"]
    aliases = Counter(real for table in tables.values() for real in table.values())
    assert [real for real, count in aliases.items() if count > 1] == []


def test_what_explains_a_stuck_pod_comes_back_too(tmp_path):
    items = json.dumps([node(), *every_explaining_field()])
    # A toleration always gets its operator.
    items = items.replace('"key": "acme.io/t", "value": "acme"}', '"operator": "Exists"}')
    items = items.replace('"tolerations": [{"key": "acme.io/t"}]', '"tolerations": []')
    # An alias is translated only as a whole word.
    items = items.replace("OutOfacme.io/fpga", "OutOfcpu").replace("acme-a__acme-b", "acme-a")
    assert "acme-pool" in round_trip(json.loads(items), tmp_path)
