"""Whether pods would be placed. `fit` and `why` both take that from here."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.fitting.gangs import Part, Place, domains_of, fit_together, places_in
from ghostgpu.transform.fitting.inputs import PodRequest, providers
from ghostgpu.transform.inference.database import Database
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.caveats import Caveats


class Verdict(NamedTuple):
    """So many `copies` of a pod fit, but for the `open_points` that were not judged."""

    copies: int
    open_points: Sequence[str] = ()

    def fits(self, pods: int = 1) -> bool | None:
        return self.copies >= pods and (None if self.open_points else True)


def copies_in(database: Database) -> dict[int, int]:
    """By pod request, for the requests that were last provided."""
    return {row["pod_request"]: row["copies"] for row in database.rows("fit_totals")}


def places_for(fleet: Fleet, pods: list[Pod]) -> list[dict[int, Place]]:
    """The nodes on which each pod fits alone, if need be by preempting."""
    caveats = Caveats(fleet.cluster)
    return _places(fleet, [PodRequest.of(pod, caveats) for pod in pods])


def _places(fleet: Fleet, requests: list[PodRequest]) -> list[dict[int, Place]]:
    fleet.database.provide(providers(fleet.cluster, requests, None))
    places = places_in(fleet.database)
    return [places[number] for number in range(len(requests))]


def topology_of(pods: Sequence[Pod]) -> str | None:
    return next((pod.topology for pod in pods if pod.topology), None)


def fit_at_once(fleet: Fleet, pods: list[Pod], requests: list[PodRequest]) -> bool | None:
    """Of pods that are unlike, or must share a domain. It replaces the database's requests."""
    counts = Counter(request.key for request in requests)
    roles = {request.key: (pod, request) for pod, request in zip(pods, requests, strict=True)}
    places = _places(fleet, [request for _, request in roles.values()])
    parts = [
        Part.of(pod, counts[request.key], where)
        for (pod, request), where in zip(roles.values(), places, strict=True)
    ]
    if not (topology := topology_of(pods)):
        return fit_together(parts)
    if all(pod.topology == topology for pod in pods):
        return fit_together(parts, domains_of(fleet.cluster, [topology]))
    return False if fit_together(parts) is False else None
