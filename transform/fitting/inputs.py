"""The rows that `sql/fit/` reads. Nothing is decided here."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from ghostgpu.snapshot.model.phrases import spelling, table
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.structs import Requirement, Term
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.allocations import spec_row
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.pending import heeded_nomination, served_by_classes
from ghostgpu.transform.workloads.shares import ShareRequest

_Row = dict[str, Any]


class PodRequest(NamedTuple):
    """All of a pod that a node looks at. With a `refusal`, no node is tried."""

    spec: PodSpec
    nominated_node: str
    refusal: str | None
    needs: list[tuple[str, list[Term]]]
    shares: list[ShareRequest]

    @classmethod
    def of(cls, pod: Pod, caveats: Caveats, among: Sequence[str] = ()) -> "PodRequest":
        mounts = caveats.volumes.of(pod)
        refusal = next(filter(None, (each.refusal for each in mounts)), None)
        lacking = None if pod.created else caveats.admission.lacking_class(pod.spec)
        if lacking and lacking.kind == "RuntimeClass":
            refusal = f"{lacking.kind} {lacking.name} does not exist"
        needs = [each for mount in mounts for each in mount.requirements()]
        if among:
            needs.append(("selector", [Term([], [Requirement("metadata.name", "In", [*among])])]))
        return cls(pod.spec, heeded_nomination(pod), refusal, needs, caveats.shares_of(pod))

    @property
    def key(self) -> Hashable:
        return id(self.spec), repr(self[1:])


def rows_by_node(requests: list[PodRequest]) -> int:
    """How many rows SQL needs for each node before it knows which nodes are alike."""
    apart = sum(bool(request.shares or request.spec.host_ports) for request in requests)
    return apart + len({request.spec.priority for request in requests})


def providers(
    cluster: Cluster, requests: list[PodRequest], within: str | None, labels: Iterable[str] = ()
) -> dict[str, Provider]:
    """A request's number is its place in `requests`. `labels` are given of each node too."""
    numbers = cluster.node_numbers()
    request_rows = [
        spec_row(number, request.spec)
        | {
            "pod_request": number,
            "nominated_node": numbers.get(request.nominated_node),
            "refusal": request.refusal,
            "tolerations": list(map(msgspec.structs.asdict, request.spec.tolerations)),
            "dra_resources": served_by_classes(request.spec, cluster),
        }
        for number, request in enumerate(requests)
    ]
    requirements = [
        row | {"pod_request": n}
        for n, request in enumerate(requests)
        for row in _requirements(request)
    ]
    keys = {str(row["key"]) for row in requirements}.union(labels)
    minor = cluster.version and cluster.version[0]
    said = [{"meaning": each, "phrase": spelling(each, minor)} for each in table()["scheduler"]]
    return {
        "src_pod_requests": lambda _: request_rows,
        "src_node_requirements": lambda _: requirements,
        "src_share_requests": lambda _: [
            each._asdict() | {"pod_request": number, "container": container}
            for number, request in enumerate(requests)
            for container, each in enumerate(request.shares)
        ],
        "src_node_offers": lambda _: list(_offers(cluster, keys, within)),
        "src_node_traits": lambda _: [],
        "ref_phrases": lambda _: said,
    }


def _requirements(request: PodRequest) -> Iterator[_Row]:
    labels = [Requirement(key, "In", [value]) for key, value in request.spec.node_selector.items()]
    required = request.spec.node_affinity.required
    needs = [
        ("selector", ([Term(labels)] if labels else [])),
        ("selector", (required.node_selector_terms or [Term()]) if required else []),
        *request.needs,
    ]
    for need, (meaning, terms) in enumerate(needs):
        for number, term in enumerate(terms):
            where = {"need": need, "meaning": meaning, "term": number}
            on_labels = term.match_expressions or (
                [Requirement("", "Never")] if term == Term() else []
            )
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
