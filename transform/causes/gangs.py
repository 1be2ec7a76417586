"""Whether the pods that a queue starts together would fit together."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.fitting.gangs import Part, domains_of, fit_together, places_in
from ghostgpu.transform.inference.database import Database
from ghostgpu.transform.queues.holds import Waiter


class _Shape(NamedTuple):
    numbers: tuple[tuple[int, int], ...]
    together: int
    levels: tuple[str, ...]


class Gangs:
    """Like gangs share a number."""

    def __init__(self, cluster: Cluster, ask_of: Callable[[Pod], int]) -> None:
        self._cluster = cluster
        self._ask_of = ask_of
        self._shapes: dict[_Shape, int] = {}
        self._pods: dict[int, Pod] = {}

    def number(self, waiter: Waiter) -> int | None:
        if waiter.together < 2 and not waiter.levels:
            return None
        numbers = tuple((self._ask_of(pod), number) for pod, number in waiter.parts)
        self._pods |= {ask: part.pod for (ask, _), part in zip(numbers, waiter.parts, strict=True)}
        together = min(waiter.together or 1, sum(number for _, number in numbers))
        shape = _Shape(numbers, together, tuple(waiter.levels))
        return self._shapes.setdefault(shape, len(self._shapes)) if numbers else None

    def rows(self, database: Database) -> list[dict[str, Any]]:
        return list(self._rows(database)) if self._shapes else []

    def _rows(self, database: Database) -> Iterator[dict[str, Any]]:
        places = places_in(database)
        for shape, number in self._shapes.items():
            parts = [Part.of(self._pods[ask], count, places[ask]) for ask, count in shape.numbers]
            room = sum(min(part.pods, part.room()) for part in parts)
            domains = domains_of(self._cluster, shape.levels)
            fits, fits_within = room >= shape.together, None
            most = max(
                (sum(min(p.pods, p.room(each)) for p in parts) for each in domains), default=0
            )
            if sum(part.pods for part in parts) == shape.together:
                fits = fit_together(parts) is not False
                fits_within = fit_together(parts, domains)
            yield {
                "gang": number,
                "together": shape.together,
                "room": room,
                "fits": fits,
                "level": shape.levels[-1] if shape.levels else None,
                "most_within": most,
                "fits_within": not shape.levels
                or (most >= shape.together and fits_within is not False),
            }
