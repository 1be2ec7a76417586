"""The rows that `sql/fit/` reads. Nothing is decided here."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from ghostgpu.snapshot.quantity import amount
from ghostgpu.snapshot.structs import Term
from ghostgpu.snapshot.workloads.objects import Pod, PodSpec
from ghostgpu.transform.cluster.marks import schedulable_nodes
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.twin.stand_ins import has_only_sums

_Row = dict[str, Any]
_CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"


def served_by_classes(spec: PodSpec, cluster: Cluster) -> list[str]:
    """The extended resources that DRA devices may satisfy."""
    offered = {each.extended_resource_name for each in cluster.classes}
    return [
        name
        for name, quantity in spec.requests.items()
        if amount(quantity) and (name in offered or name.startswith(_CLASS_RESOURCE))
    ]


@cache
def _whole(resource: str, quantity: str) -> int:
    return math.ceil(amount(quantity) * (1000 if resource == "cpu" else 1))


def _amounts(quantities: dict[str, str]) -> dict[str, int]:
    return {name: _whole(name, quantity) for name, quantity in quantities.items()}


def providers(cluster: Cluster, asks: list[Pod], within: str | None) -> dict[str, Provider]:
    """An ask's number is its place in `asks`, and a pod's is its place in the cluster."""
    numbers = cluster.node_numbers()
    specs: dict[int, tuple[int, PodSpec]] = {}

    def number_of(spec: PodSpec) -> int:
        return specs.setdefault(id(spec), (len(specs), spec))[0]

    holders: dict[tuple[int, int, bool], list[int]] = defaultdict(list)
    for number, pod in enumerate(cluster.pods):
        if (node := numbers.get(pod.node or pod.nominated_node)) is not None:
            holders[node, number_of(pod.spec), not pod.node].append(number)
    for used in cluster.node_usage if has_only_sums(cluster) else ():
        holders[numbers[used.node], number_of(PodSpec(used.requests, priority=2**31)), False] = [-1]
    ask_rows = [
        {
            "ask": number,
            "spec": number_of(pod.spec),
            "nominated_node": numbers.get(pod.nominated_node),
            "tolerations": list(map(msgspec.structs.asdict, pod.spec.tolerations)),
            "dra_resources": served_by_classes(pod.spec, cluster),
        }
        for number, pod in enumerate(asks)
    ]
    requirements = [row for n, pod in enumerate(asks) for row in _requirements(n, pod.spec)]
    keys = {row["key"] for row in requirements}
    resources = {"pods", *(name for pod in asks for name in pod.spec.requests)}
    return {
        "src_asks": lambda _: ask_rows,
        "src_ask_requirements": lambda _: requirements,
        "src_specs": lambda _: [_spec_row(*each) for each in specs.values()],
        "src_holders": lambda _: [
            {"node": node, "spec": spec, "is_nominated": is_nominated, "pods": pods}
            for (node, spec, is_nominated), pods in holders.items()
        ],
        "src_node_offers": lambda _: list(_offers(cluster, keys, resources, within)),
    }


def _spec_row(number: int, spec: PodSpec) -> _Row:
    ports = [
        {"port": p.host_port, "protocol": p.protocol or "TCP", "address": p.host_ip or "0.0.0.0"}
        for p in spec.host_ports
    ]
    requests = {"pods": 1} | _amounts(spec.requests)
    return {"spec": number, "priority": spec.priority, "requests": requests, "ports": ports}


def _requirements(ask: int, spec: PodSpec) -> Iterator[_Row]:
    def row(term: int, key: str | None, operator: str, values: list[str]) -> _Row:
        return {"ask": ask, "term": term, "key": key, "operator": operator, "values": values}

    yield from (row(0, key, "In", [value]) for key, value in spec.node_selector.items())
    if required := spec.node_affinity.required:
        for number, term in enumerate(required.node_selector_terms or [Term()], 1):
            yield from (row(number, r.key, r.operator, r.values) for r in term.match_expressions)
            yield from (row(number, None, r.operator, r.values) for r in term.match_fields)
            if term == Term():
                yield row(number, "", "Never", [])


def _offers(
    cluster: Cluster, keys: set[str], resources: set[str], within: str | None
) -> Iterator[_Row]:
    for number, node in enumerate(schedulable_nodes(cluster)):
        offered = {name: node.allocatable[name] for name in resources & node.allocatable.keys()}
        yield {
            "node": number,
            "name": node.name,
            "labels": {key: node.labels[key] for key in keys & node.labels.keys()},
            "allocatable": _amounts(offered),
            "domain": node.labels.get(within or ""),
        }
