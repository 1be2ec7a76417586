"""The rows that `sql/fit/` reads. Nothing is decided here."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ghostgpu.snapshot.model.phrases import spellings
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.structs import Term
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.inference.holders import spec_row
from ghostgpu.transform.workloads.questions import served_by_classes

_Row = dict[str, Any]


def providers(cluster: Cluster, asks: list[Pod], within: str | None) -> dict[str, Provider]:
    """An ask's number is its place in `asks`."""
    numbers = cluster.node_numbers()
    ask_rows = [
        spec_row(number, pod.spec)
        | {
            "ask": number,
            "nominated_node": numbers.get(pod.nominated_node),
            "tolerations": list(map(msgspec.structs.asdict, pod.spec.tolerations)),
            "dra_resources": served_by_classes(pod.spec, cluster),
        }
        for number, pod in enumerate(asks)
    ]
    requirements = [row for n, pod in enumerate(asks) for row in _requirements(n, pod.spec)]
    keys = {row["key"] for row in requirements}
    said = spellings("scheduler").items()
    return {
        "src_asks": lambda _: ask_rows,
        "src_ask_requirements": lambda _: requirements,
        "src_node_offers": lambda _: list(_offers(cluster, keys, within)),
        "ref_phrases": lambda _: [{"meaning": key, "phrase": forms[0]} for key, forms in said],
    }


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


def _offers(cluster: Cluster, keys: set[str], within: str | None) -> Iterator[_Row]:
    for number, node in enumerate(cluster.nodes):
        yield {
            "node": number,
            "name": node.name,
            "labels": {key: node.labels[key] for key in keys & node.labels.keys()},
            "domain": node.labels.get(within or ""),
        }
