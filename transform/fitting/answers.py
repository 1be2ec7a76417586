"""What `fit` says of each pod. JSON is these fields as they stand."""

from collections import Counter
from typing import Literal

import msgspec

from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.model.phrases import spelled
from ghostgpu.snapshot.wording import notebook_table

_VERDICTS = {True: "fitting", False: "not fitting", None: "undecided"}
Basis = Literal["workloads", "usage", "empty"]


class Shortage(msgspec.Struct):
    """A resource of which no node of a pool has enough. The amounts are quantities."""

    resource: str
    wanted: str
    free: str
    most_on_one_node: str


class PoolFit(msgspec.Struct):
    pool: str
    nodes: int
    passing: int
    copies: int
    reasons: dict[str, int]
    shortages: list[Shortage]


class Miss(msgspec.Struct):
    lacks: list[str]
    nodes: list[str]


class InTheWay(msgspec.Struct):
    node: str
    pods: list[str]


class Domain(msgspec.Struct):
    value: str
    nodes: int
    copies: int


class PodFit(msgspec.Struct):
    """Like pods have the same `group`."""

    namespace: str
    name: str
    fits: bool | None
    copies: int
    reasons: dict[str, int]
    undecided: list[str]
    caveats: list[str]
    group: int
    requests: dict[str, str]
    pools: list[PoolFit]
    nearest: list[Miss]
    in_the_way: list[InTheWay]
    domains: list[Domain]

    def has_room_for(self, copies: int, within: str | None) -> bool:
        most = max((each.copies for each in self.domains), default=0) if within else self.copies
        return self.fits is True and most >= copies


class WorkloadFit(msgspec.Struct):
    """`fits` is of all its pods at once, and within one value of `topology` if it asks for that."""

    kind: str
    namespace: str
    name: str
    pods: int
    roles: int
    fits: bool | None
    topology: str | None


class Fit(msgspec.Struct, omit_defaults=True):
    pods: list[PodFit]
    findings: list[Finding]
    basis: Basis
    within: str | None
    workloads: list[WorkloadFit]
    aliases: str | None = None

    def __repr__(self) -> str:
        verdicts = Counter(_VERDICTS[pod.fits] for pod in self.pods)
        return f"<Fit: {', '.join(f'{count:,} {verdict}' for verdict, count in verdicts.items())}>"

    def _repr_html_(self) -> str:
        rows = (
            (p.namespace, p.name, _VERDICTS[p.fits], p.copies, spelled(p.reasons))
            for p in self.pods
        )
        return notebook_table(("namespace", "name", "verdict", "copies", "reasons"), rows)
