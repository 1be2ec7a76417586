"""A backlog is judged in batches, and like nodes and pods once. No answer may change by that."""

import json

import pytest

from ghostgpu.transform.fitting import batches
from ghostgpu.transform.inference import database
from support.backlogs import backlog
from support.builders import H100, ROOT, device_class, gpus, node, resource_slice, run
from support.incidents import CRASHING, cluster, running, system_pod, waiting, with_status
from support.scenario import GPU, ZONE, claiming, request, requiring

DRIVER = "gpu.nvidia.com"
QUESTIONS = [("why",), ("fit", f"--within={ZONE}")]


def answer(*arguments, **given):
    return json.loads(run(*arguments, "--private", "--format=json", **given).stdout)


@pytest.fixture
def judged(monkeypatch):
    """How many asks and proxies each batch of `fit` had."""
    sizes, rows = [], database.Database.rows

    def counting(self, relation):
        if relation == "fit_pools":
            sizes.append((len(rows(self, "src_pod_requests")), len(rows(self, "node_classes"))))
        return rows(self, relation)

    monkeypatch.setattr(database.Database, "rows", counting)
    return sizes


@pytest.fixture
def check_node_by_node(monkeypatch):
    def check(question, items):
        together, selects = answer(*question, "-", input=items), database.relations()
        apart = selects["like_nodes"].replace("partition by all_traits", "partition by node")
        assert apart != selects["like_nodes"]
        monkeypatch.setattr(database, "relations", lambda: selects | {"like_nodes": apart})
        assert answer(*question, "-", input=items) == together

    return check


# In the last two, only a share of a card and only a zone tell two nodes apart.
@pytest.mark.parametrize("seed", [*range(9), 21, 52])
@pytest.mark.parametrize("question", QUESTIONS, ids=lambda each: each[0])
def test_like_nodes_give_what_each_node_would(question, seed, check_node_by_node):
    check_node_by_node(question, backlog(seed))


def a_failing_driver():
    hosts = [node(name, H100, {GPU: "0"}) for name in "ab"]
    return [*hosts, system_pod("b", "nvidia-driver-ctr", CRASHING), waiting()]


def a_held_device():
    slices = [resource_slice(name, gpus(2, name)) for name in "ab"]
    claim, claimant = claiming("it", request("acme-card", count=2))
    held, _ = claiming("held", request("acme-card"))
    result = {"request": "acme-device", "driver": DRIVER, "pool": "a", "device": "gpu-0"}
    held["status"] = {"allocation": {"devices": {"results": [result]}}}
    rest = [claim, with_status(claimant, phase="Pending"), held]
    chosen = device_class("acme-card", f"device.driver == '{DRIVER}'")
    return [*(node(name, H100, {}) for name in "ab"), *slices, chosen, *rest]


def a_rejected_pod():
    reason = {"phase": "Failed", "reason": "UnexpectedAdmissionError"}
    full = [running(f"on-{name}", name, 8) for name in "ab"]
    return [node("a"), node("b"), *full, with_status(running("it", "b", 1), **reason)]


@pytest.mark.parametrize("difference", [a_failing_driver, a_held_device, a_rejected_pod])
def test_what_only_a_cause_reads_tells_nodes_apart(difference, check_node_by_node):
    check_node_by_node(["why"], cluster(*difference()))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("question", QUESTIONS, ids=lambda each: each[0])
def test_a_random_backlog_in_batches(question, seed, monkeypatch):
    whole = answer(*question, "-", input=backlog(seed))
    monkeypatch.setattr(batches, "_PAIRS_AT_ONCE", 100)
    assert answer(*question, "-", input=backlog(seed)) == whole


@pytest.mark.parametrize("program", ["kueue", "volcano", "kai"])
def test_a_recorded_backlog_in_batches(program, monkeypatch):
    dump = ROOT / "tests" / "stuck" / f"real-{program}" / "dump.json"
    whole = answer("why", dump)
    monkeypatch.setattr(batches, "_PAIRS_AT_ONCE", 1)
    assert answer("why", dump) == whole


def test_pods_that_no_node_tells_apart_are_judged_once(judged, monkeypatch):
    monkeypatch.setattr(batches, "_PAIRS_AT_ONCE", 2)
    small = [waiting(f"it-{number}", 1, {"cpu": f"{number + 1}m"}) for number in range(9)]
    large = [waiting(f"big-{number}", 1, {"cpu": 900 + number}) for number in range(2)]
    run("fit", "-", input=cluster(*small, *large))
    assert judged == [(2, 1), (1, 1)]


def test_nodes_that_no_pod_tells_apart_are_judged_once(judged):
    hosts = [node(f"n{number}") for number in range(6)]
    tenants = [running(f"p{n}", f"n{n}", 0, {"cpu": 60 if n < 2 else n}) for n in range(6)]
    shy = requiring(("metadata.name", "NotIn", "n5"), part="matchFields")
    run("fit", "-", input=cluster(*hosts, *tenants, waiting("it", 1, {"cpu": 8}, affinity=shy)))
    assert judged == [(1, 3)]


@pytest.mark.parametrize(
    ("held", "ports", "sizes"),
    [(0, False, [(8, 1)]), (1, False, [(3, 9), (3, 9), (2, 9)]), (0, True, [(2, 1)] * 4)],
)
def test_a_batch_is_larger_only_where_nodes_are_alike(held, ports, sizes, judged, monkeypatch):
    monkeypatch.setattr(batches, "_PAIRS_AT_ONCE", 40)
    hosts = [node(f"n{number}") for number in range(20)]
    tenants = [running(f"p{number}", f"n{number}", number % 9 * held) for number in range(20)]
    port = [{"containerPort": 1, "hostPort": 80}] * ports
    pods = [waiting(f"it-{number}", 9 + number, ports=port) for number in range(8)]
    run("fit", "-", input=cluster(*hosts, *tenants, *pods))
    assert judged == sizes
