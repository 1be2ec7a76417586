"""The rows that `sql/fit/` reads. Nothing is decided here."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from ghostgpu.snapshot.model.phrases import spelling, table
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.structs import Requirement, Term
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.inference.holders import spec_row
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.questions import heeded_nomination, served_by_classes
from ghostgpu.transform.workloads.shares import ShareAsk

_Row = dict[str, Any]


class Ask(NamedTuple):
    """All of a pod that a node looks at. With a `refusal`, no node is tried."""

    spec: PodSpec
    nominated_node: str
    refusal: str | None
    needs: list[tuple[str, list[Term]]]
    shares: list[ShareAsk]

    @classmethod
    def of(cls, pod: Pod, caveats: Caveats, among: Sequence[str] = ()) -> "Ask":
        mounts = caveats.volumes.of(pod)
        refusal = next(filter(None, (each.refusal for each in mounts)), None)
        if not pod.created and (lacking := caveats.admission.lacking_class(pod.spec)):
            refusal = refusal if lacking.startswith("Priority") else f"{lacking} does not exist"
        needs = [each for mount in mounts for each in mount.requirements()]
        if among:
            needs.append(("selector", [Term([], [Requirement("metadata.name", "In", [*among])])]))
        return cls(pod.spec, heeded_nomination(pod), refusal, needs, caveats.shares_of(pod))

    @property
    def key(self) -> Hashable:
        return id(self.spec), repr(self[1:])


def rows_by_node(asks: list[Ask]) -> int:
    """How many rows SQL needs for each node before it knows which nodes are alike."""
    apart = sum(bool(ask.shares or ask.spec.host_ports) for ask in asks)
    return apart + len({ask.spec.priority for ask in asks})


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
    minor = cluster.version and cluster.version[0]
    said = [{"meaning": each, "phrase": spelling(each, minor)} for each in table()["scheduler"]]
    return {
        "src_asks": lambda _: ask_rows,
        "src_ask_requirements": lambda _: requirements,
        "src_ask_shares": lambda _: [
            each._asdict() | {"ask": number, "container": container}
            for number, ask in enumerate(asks)
            for container, each in enumerate(ask.shares)
        ],
        "src_node_offers": lambda _: list(_offers(cluster, keys, within)),
        "src_node_traits": lambda _: [],
        "ref_phrases": lambda _: said,
    }


def _requirements(ask: Ask) -> Iterator[_Row]:
    labels = [Requirement(key, "In", [value]) for key, value in ask.spec.node_selector.items()]
    required = ask.spec.node_affinity.required
    needs = [
        ("selector", [Term(labels)] * bool(labels)),
        ("selector", (required.node_selector_terms or [Term()]) if required else []),
        *ask.needs,
    ]
    for need, (meaning, terms) in enumerate(needs):
        for number, term in enumerate(terms):
            where = {"need": need, "meaning": meaning, "term": number}
            on_labels = term.match_expressions or [Requirement("", "Never")] * (term == Term())
            for each in on_labels:
                is_hardware = each.key in keep_list.rules("labels.hardware")
                yield where | msgspec.structs.asdict(each) | {"is_fixed": is_hardware}
            yield from (
                where | msgspec.structs.asdict(f) | {"key": None, "is_fixed": need > 1}
                for f in term.match_fields
            )


def _offers(cluster: Cluster, keys: set[str], within: str | None) -> Iterator[_Row]:
    for number, node in enumerate(cluster.nodes):
        yield {
            "node": number,
            "name": node.name,
            "labels": {key: node.labels[key] for key in keys & node.labels.keys()},
            "domain": node.labels.get(within or ""),
        }
