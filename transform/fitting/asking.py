"""Puts pods to `sql/fit/`, and names what comes back."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.model.phrases import meanings, spelled
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.quantity import from_whole
from ghostgpu.snapshot.structs import Toleration
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.cluster.objects import HOSTNAME
from ghostgpu.transform.fitting.answers import (
    Basis,
    Domain,
    Fit,
    InTheWay,
    Miss,
    PodFit,
    PoolFit,
    WorkloadFit,
)
from ghostgpu.transform.fitting.batches import Offered, asks_at_once, offer_batch
from ghostgpu.transform.fitting.gangs import Part, Place, domains_of, fit_together, places_in
from ghostgpu.transform.fitting.inputs import Ask, providers, rows_by_node
from ghostgpu.transform.fitting.likeness import leveller
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.questions import EMPTY_FLEET, group_numbers

_Rows = list[dict[str, Any]]
_LACKS_ROOM = {"resource", "pod-slot", "port"}
_RELATIONS = ("fit_pools", "fit_misses", "fit_in_the_way", "fit_domains")


def simple_pod(fleet: Fleet, gpus: int, product: str | None) -> tuple[Pod, list[str]]:
    """It asks for the commonest resource of cards, and tolerates the taint of that name.

    With a `product`, it may use only the nodes that are returned.
    """
    pools = [each for each in fleet.pools if _letters(product) in _letters(each.product)]
    if not pools:
        known = some(sorted({each.product for each in fleet.pools if each.product}), 8)
        raise MisuseError(
            f"no pool's product contains {product}.", f"They are: {known or 'unknown'}."
        )
    names, offered = {each.name for each in pools}, Counter[str]()
    for row in fleet.database.rows("fit_main_resource"):
        offered[row["resource"]] += row["units"] * (row["pool"] in names)
    resources = [name for name, _ in offered.most_common()]
    resources += filter(None, (each.extended_resource_name for each in fleet.cluster.classes))
    if not resources and any(pool.dra or pool.unknown_devices for pool in fleet.pools):
        raise GhostgpuError(
            "--gpus asks for a known resource of cards, and this fleet offers none.",
            "Give a workload with -f, which may have a claim or name any resource.",
        )
    resource = next(iter(resources), "nvidia.com/gpu")
    spec = PodSpec({resource: str(gpus)}, tolerations=[Toleration(resource, "Exists")])
    nodes = [node.name for pool in pools if product for node in fleet.members[pool.name]]
    return Pod("default", f"gpus-{gpus}", spec), nodes


def _letters(text: str | None) -> str:
    return "".join(filter(str.isalnum, text or "")).lower()


def places_for(fleet: Fleet, pods: list[Pod]) -> list[dict[int, Place]]:
    """The nodes on which each pod fits alone, if need be by preempting."""
    caveats = Caveats(fleet.cluster)
    return _places(fleet, [Ask.of(pod, caveats) for pod in pods])


def _places(fleet: Fleet, asks: list[Ask]) -> list[dict[int, Place]]:
    fleet.database.provide(providers(fleet.cluster, asks, None))
    places = places_in(fleet.database)
    return [places[number] for number in range(len(asks))]


def fit(
    fleet: Fleet,
    pods: list[Pod],
    *,
    within: str | None,
    real_names: bool,
    among: Sequence[str] = (),
) -> Fit:
    cluster = fleet.cluster
    label = within and fleet.aliases.of_kind("key").get(within, within)
    if label and not any(label in node.labels for node in cluster.nodes):
        raise GhostgpuError(
            "no node has the label that --within names.",
            "In a redacted file, give its alias. `ghostgpu query FILE 'select distinct "
            "unnest(map_keys(labels)) from nodes'` lists them.",
        )
    caveats = Caveats(cluster)
    asked = {id(pod): Ask.of(pod, caveats, among) for pod in pods}
    answers = _Answers(fleet, real_names, label)
    exact = [asked[id(pod)] for pod in pods]
    if len({ask.key for ask in exact}) > asks_at_once(cluster):
        spec_of = leveller(fleet, "fit_slack")
        asked = {id(pod): asked[id(pod)]._replace(spec=spec_of(pod)) for pod in pods}
    asks = list({ask.key: ask for ask in asked.values()}.values())
    by_ask: dict[Hashable, dict[str, Any]] = {}
    while left := asks[len(by_ask) :]:
        by_ask |= zip((ask.key for ask in left), answers.to_first(left), strict=False)
    groups = group_numbers(pods, lambda pod: asked[id(pod)][2:])
    shown, judged = answers.pod_names, []
    for pod, group in zip(pods, groups, strict=True):
        found, open_points = by_ask[asked[id(pod)].key], caveats.of(pod, "undecided")
        fits = bool(found["copies"]) and (None if open_points else True)
        namespace, name = shown(pod)
        said = f"at its last attempt the source refused it: {spelled(pod.reasons)}"
        judged.append(
            PodFit(
                namespace,
                name,
                fits,
                undecided=open_points,
                caveats=[said] * bool(pod.reasons and fits is not False) + caveats.of(pod, "fit"),
                group=group,
                requests=pod.spec.requests,
                **found,
            )
        )
    basis = _basis(fleet)
    findings = [finding for finding in fleet.findings if finding.pool is None]
    findings += [EMPTY_FLEET] * (basis == "empty")
    workloads = list(_workloads(fleet, zip(pods, exact, judged, strict=True), real_names))
    return Fit(judged, findings, basis, label, workloads, fleet.alias_tag(real_names=real_names))


def _workloads(
    fleet: Fleet, pods: Iterable[tuple[Pod, Ask, PodFit]], real_names: bool
) -> Iterator[WorkloadFit]:
    members: dict[tuple[str, str, str], list[tuple[Pod, Ask, PodFit]]] = defaultdict(list)
    shown = fleet.names("controller", real=real_names)
    for pod, ask, answer in pods:
        name = shown(pod.controller) or answer.name
        members[pod.controller_kind or "Pod", answer.namespace, name].append((pod, ask, answer))
    for key, found in members.items():
        first, _, answer = found[0]
        counts = Counter(ask.key for _, ask, _ in found)
        fits: bool | None = answer.copies >= len(found)
        topology = next((pod.topology for pod, _, _ in found if pod.topology), None)
        if key[0] == "DaemonSet" and not first.created:
            fits = fits and not _LACKS_ROOM & meanings(answer.reasons)
        elif len(counts) > 1 or topology:
            roles = {ask.key: (pod, ask) for pod, ask, _ in found}.values()
            places = _places(fleet, [ask for _, ask in roles])
            parts = [
                Part.of(pod, counts[ask.key], where)
                for (pod, ask), where in zip(roles, places, strict=True)
            ]
            is_whole = all(pod.topology == (topology or "") for pod, _, _ in found)
            fits = fit_together(
                parts, domains_of(fleet.cluster, [topology]) if topology and is_whole else None
            )
            fits = None if fits and not is_whole else fits
        is_open = any(each.fits is None for _, _, each in found)
        yield WorkloadFit(
            *key, len(found), len(counts), None if fits and is_open else fits, topology
        )


def _basis(fleet: Fleet) -> Basis:
    metadata = fleet.cluster.metadata
    if not metadata.usage:
        return "empty"
    return "workloads" if metadata.workloads and not fleet.cluster.has_only_sums else "usage"


class _Answers:
    def __init__(self, fleet: Fleet, real_names: bool, within: str | None) -> None:
        self._pods = fleet.cluster.pods
        self._text = fleet.translator(real=real_names)
        self._nodes = fleet.node_names(real=real_names)
        self._namespace = fleet.names("namespace", real=real_names)
        self._pod = fleet.names("pod", real=real_names)
        self._domain = fleet.names("node", real=real_names) if within == HOSTNAME else str
        self._fleet, self._within = fleet, within
        # Many pods miss the same nodes, and then share one list of their names.
        self._named = cache(lambda nodes: [self._nodes[number] for number in nodes])

    def pod_names(self, pod: Pod) -> tuple[str, str]:
        return self._namespace(pod.namespace), self._pod(pod.name)

    def to_first(self, left: list[Ask]) -> list[dict[str, Any]]:
        """For each of one batch, the fields of a `PodFit` that do not depend on which pod asked."""
        database = self._fleet.database
        asks: list[Ask] = []

        def offer(most: int) -> Offered:
            asks[:] = left[:most]
            database.provide(providers(self._fleet.cluster, asks, self._within))
            return Offered(len(asks), rows_by_node(asks))

        offer_batch(self._fleet, offer)
        rows: dict[tuple[str, int], _Rows] = defaultdict(list)
        for relation in _RELATIONS:
            for row in database.rows(relation):
                rows[relation, row["ask"]].append(row)
        return [self._fields(*(rows[each, n] for each in _RELATIONS)) for n in range(len(asks))]

    def _fields(
        self, pools: _Rows, misses: _Rows, in_the_way: _Rows, domains: _Rows
    ) -> dict[str, Any]:
        reasons = sum((Counter(row["reasons"]) for row in pools), Counter[str]())
        for shortage in (each for row in pools for each in row["shortages"]):
            for key in ("wanted", "free", "most_on_one_node"):
                shortage[key] = from_whole(shortage["resource"], shortage[key])
        return {
            "copies": sum(row["copies"] for row in pools),
            "reasons": {self._text(text): count for text, count in sorted(reasons.items())},
            "pools": msgspec.convert(pools, list[PoolFit]),
            "nearest": [Miss(row["lacks"], self._named(tuple(row["nodes"]))) for row in misses],
            "in_the_way": [
                InTheWay(
                    self._nodes[row["node"]],
                    ["/".join(self.pod_names(self._pods[number])) for number in row["pods"]],
                )
                for row in in_the_way
            ],
            "domains": [Domain(self._domain(r["value"]), r["nodes"], r["copies"]) for r in domains],
        }
