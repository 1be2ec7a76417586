"""The rows that `sql/fit/` reads. Nothing is decided here."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from ghostgpu.snapshot.model.phrases import table
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.structs import Requirement, Term
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.inference.holders import spec_row
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.questions import served_by_classes
from ghostgpu.transform.workloads.shares import ShareAsk

_Row = dict[str, Any]


class Ask(NamedTuple):
    """All of a pod that a node looks at. With a `refusal`, no node is tried."""

    spec: PodSpec
    nominated_node: str
    refusal: str | None
    of_volumes: list[tuple[str, list[Term]]]
    shares: list[ShareAsk]

    @classmethod
    def of(cls, pod: Pod, caveats: Caveats) -> "Ask":
        mounts = caveats.volumes.of(pod)
        refusal = next(filter(None, (each.refusal for each in mounts)), None)
        needs = [each for mount in mounts for each in mount.requirements()]
        return cls(pod.spec, pod.nominated_node, refusal, needs, caveats.shares_of(pod))

    @property
    def key(self) -> Hashable:
        return id(self.spec), repr(self[1:])


def providers(
    cluster: Cluster, asks: list[Ask], within: str | None, labels: Iterable[str] = ()
) -> dict[str, Provider]:
    """An ask's number is its place in `asks`. `labels` are given of each node too."""
    numbers = cluster.node_numbers()
    ask_rows = [
        spec_row(number, ask.spec)
        | {
            "ask": number,
            "nominated_node": numbers.get(ask.nominated_node),
            "refusal": ask.refusal,
            "tolerations": list(map(msgspec.structs.asdict, ask.spec.tolerations)),
            "dra_resources": served_by_classes(ask.spec, cluster),
        }
        for number, ask in enumerate(asks)
    ]
    requirements = [row | {"ask": n} for n, ask in enumerate(asks) for row in _requirements(ask)]
    keys = {str(row["key"]) for row in requirements}.union(labels)
    said = table()["scheduler"].items()
    return {
        "src_asks": lambda _: ask_rows,
        "src_ask_requirements": lambda _: requirements,
        "src_ask_shares": lambda _: [
            each._asdict() | {"ask": number, "container": container}
            for number, ask in enumerate(asks)
            for container, each in enumerate(ask.shares)
        ],
        "src_node_offers": lambda _: list(_offers(cluster, keys, within)),
        "ref_phrases": lambda _: [{"meaning": key, "phrase": forms[0]} for key, forms in said],
    }


def _requirements(ask: Ask) -> Iterator[_Row]:
    labels = [Requirement(key, "In", [value]) for key, value in ask.spec.node_selector.items()]
    required = ask.spec.node_affinity.required
    needs = [
        ("selector", [Term(labels)] * bool(labels)),
        ("selector", (required.node_selector_terms or [Term()]) if required else []),
        *ask.of_volumes,
    ]
    for need, (meaning, terms) in enumerate(needs):
        for number, term in enumerate(terms):
            where = {"need": need, "meaning": meaning, "term": number}
            on_labels = term.match_expressions or [Requirement("", "Never")] * (term == Term())
            yield from (where | msgspec.structs.asdict(each) for each in on_labels)
            yield from (
                where | msgspec.structs.asdict(f) | {"key": None} for f in term.match_fields
            )


def _offers(cluster: Cluster, keys: set[str], within: str | None) -> Iterator[_Row]:
    for number, node in enumerate(cluster.nodes):
        yield {
            "node": number,
            "name": node.name,
            "labels": {key: node.labels[key] for key in keys & node.labels.keys()},
            "domain": node.labels.get(within or ""),
        }
