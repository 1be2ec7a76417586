"""A long backlog is judged in batches, and like pods once. Neither may change an answer."""

import json
import random

import pytest

from ghostgpu.transform.causes import explaining
from ghostgpu.transform.fitting import asking
from support.builders import ROOT, node, run
from support.incidents import cluster, owned, running, waiting
from support.scenario import GPU, taint


def drawn(seed):
    draw, items = random.Random(seed), []
    for number in range(4):
        cards = draw.choice([0, 4, 8, 8])
        offers = {"cpu": str(draw.choice([16, 64]))} | ({GPU: str(cards)} if cards else {})
        items.append(node(f"acme-{number}", resources=offers, taints=[taint("a")] * (number == 3)))
        sizes = draw.choice([cards, cards, cards // 2]), {"cpu": draw.choice([1, 10, 15])}
        items.append(owned(running(f"on-{number}", f"acme-{number}", *sizes), "ReplicaSet", "web"))
    for number in range(24):
        cpu = f"{draw.choice([100, 900, 1000, 1900, 5000, 15000, 70000]) + number}m"
        items.append(waiting(f"it-{number}", draw.choice([1, 2, 8]), {"cpu": cpu}))
    return cluster(*items)


@pytest.fixture
def same_in_batches(monkeypatch):
    def check(size, *arguments, **given):
        whole = json.loads(run(*arguments, "--private", "--format=json", **given).stdout)
        for module in (asking, explaining):
            monkeypatch.setattr(module, "asks_at_once", lambda _: size)
        assert json.loads(run(*arguments, "--private", "--format=json", **given).stdout) == whole

    return check


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("command", ["why", "fit"])
def test_a_random_backlog(command, seed, same_in_batches):
    same_in_batches(9, command, "-", input=drawn(seed))


@pytest.mark.parametrize("program", ["kueue", "volcano", "kai"])
def test_a_recorded_backlog(program, same_in_batches):
    same_in_batches(4, "why", ROOT / "tests" / "stuck" / f"real-{program}" / "dump.json")


def test_pods_that_no_node_tells_apart_are_judged_once(monkeypatch):
    batches, judge = [], asking._Answers.to
    monkeypatch.setattr(asking, "asks_at_once", lambda _: 2)
    monkeypatch.setattr(asking._Answers, "to", lambda s, a: batches.append(len(a)) or judge(s, a))
    small = [waiting(f"it-{number}", 1, {"cpu": f"{number + 1}m"}) for number in range(9)]
    large = [waiting(f"big-{number}", 1, {"cpu": 900 + number}) for number in range(2)]
    run("fit", "-", input=cluster(*small, *large))
    assert batches == [2, 1]
