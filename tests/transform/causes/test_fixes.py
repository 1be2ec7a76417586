"""The fixes that are offered, and their numbers."""

import pytest

from support.builders import node
from support.incidents import cluster, owned, running, waiting, why


def fixes(*items):
    [entry] = why(cluster(*items))["stuck"]
    return [each["summary"] for each in entry["fixes"]]


@pytest.mark.parametrize(
    ("owner", "is_moved"),
    [
        ("ReplicaSet", True),
        ("StatefulSet", True),
        ("Job", False),
        ("PyTorchJob", False),
        ("Workflow", False),
        ("DaemonSet", False),
        (None, False),
    ],
)
def test_only_a_pod_that_is_surely_replaced_is_moved(owner, is_moved):
    holders = [running(name, f"acme-{name}", 4) for name in "ab"]
    holders = [owned(each, owner, "acme-x") for each in holders] if owner else holders
    found = fixes(node("acme-a"), node("acme-b"), *holders, owned(waiting(cards=8), "Job", "acme-y"))
    assert ("Move 1 pod: acme-ml/acme-a from acme-a to acme-b." in found) == is_moved
    assert sum(each.startswith("Move") for each in found) == is_moved
