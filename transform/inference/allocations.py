"""The rows from which `sql/reports/node_room.sql` works out what is free."""

from collections import defaultdict
from typing import Any

from ghostgpu.snapshot.model.fleet import NodeUsage
from ghostgpu.snapshot.model.pods import PodSpec
from ghostgpu.snapshot.quantity import wholes
from ghostgpu.transform.cluster.marks import HIGHEST_USER_PRIORITY, schedulable_nodes
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.workloads.pending import heeded_nomination

_Rows = list[dict[str, Any]]


def resource_rows(cluster: Cluster) -> _Rows:
    nodes = enumerate(schedulable_nodes(cluster))
    return [{"node": number, "allocatable": wholes(node.allocatable)} for number, node in nodes]


def spec_row(number: int, spec: PodSpec) -> dict[str, Any]:
    ports = [
        {"port": p.host_port, "protocol": p.protocol or "TCP", "address": p.host_ip or "0.0.0.0"}
        for p in spec.host_ports
    ]
    requests = {"pods": 1} | wholes(spec.requests)
    return {"spec": number, "priority": spec.priority, "requests": requests, "ports": ports}


def holder_rows(cluster: Cluster) -> tuple[_Rows, _Rows]:
    """Those of `src_specs` and of `src_holders`. A pod's number is its place in the cluster.

    Where only a node's sums are known, one pod with the number -1 holds them.
    """
    numbers = cluster.node_numbers()
    specs: dict[int, tuple[int, PodSpec]] = {}

    def number_of(spec: PodSpec) -> int:
        return specs.setdefault(id(spec), (len(specs), spec))[0]

    holders: dict[tuple[int, int, bool], list[int]] = defaultdict(list)
    for number, pod in enumerate(cluster.pods):
        if (node := numbers.get(pod.node or heeded_nomination(pod))) is not None:
            holders[node, number_of(pod.spec), not pod.node].append(number)
    for used in cluster[NodeUsage] if cluster.has_only_sums else ():
        spec = PodSpec(used.requests, priority=HIGHEST_USER_PRIORITY)
        holders[numbers[used.node], number_of(spec), False] = [-1]
    return [spec_row(*each) for each in specs.values()], [
        {"node": node, "spec": spec, "is_nominated": is_nominated, "pods": pods}
        for (node, spec, is_nominated), pods in holders.items()
    ]
