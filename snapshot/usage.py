"""Sums what Pods and ResourceClaims hold. Nothing here decodes a name or a namespace."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from fractions import Fraction

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.format import Row
from ghostgpu.snapshot.kinds import OWN_API_VERSION
from ghostgpu.snapshot.quantity import amount, format_quantity

_Quantities = dict[str, str | int | float]
_Amounts = dict[str, Fraction]


class _Fields(msgspec.Struct, rename="camel"):
    pass


class _Resources(_Fields):
    requests: _Quantities = {}
    limits: _Quantities = {}


class _Container(_Fields):
    name: str = ""
    resources: _Resources | None = None
    restart_policy: str = ""
    allocated_resources: _Quantities = {}


class _Condition(_Fields):
    type: str = ""
    reason: str = ""


class _PodSpec(_Fields):
    node_name: str = ""
    containers: list[_Container] = []
    init_containers: list[_Container] = []
    overhead: _Quantities = {}
    resources: _Resources = msgspec.field(default_factory=_Resources)


class _PodStatus(_Fields):
    phase: str = ""
    conditions: list[_Condition] = []
    container_statuses: list[_Container] = []
    init_container_statuses: list[_Container] = []


class _Pod(_Fields):
    spec: _PodSpec = msgspec.field(default_factory=_PodSpec)
    status: _PodStatus = msgspec.field(default_factory=_PodStatus)


class _Result(_Fields):
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    consumed_capacity: _Quantities = {}


class _Devices(_Fields):
    results: list[_Result] = []


class _Allocation(_Fields):
    devices: _Devices = msgspec.field(default_factory=_Devices)


class _ClaimStatus(_Fields):
    allocation: _Allocation | None = None


class _Claim(_Fields):
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)


class Usage:
    """Requests per node, and the allocated devices."""

    KINDS = ("Pod", "ResourceClaim")

    def __init__(self) -> None:
        self.objects_seen = 0
        self._nodes: dict[str, _Amounts] = defaultdict(dict)
        self._devices: dict[tuple[str, str, str], _Amounts] = defaultdict(dict)

    def add(self, kind: str, body: bytes | msgspec.Raw) -> None:
        self.objects_seen += 1
        try:
            if kind == "Pod":
                self._add_pod(msgspec.json.decode(body, type=_Pod))
            else:
                self._add_claim(msgspec.json.decode(body, type=_Claim))
        except msgspec.ValidationError as error:
            raise GhostgpuError(
                f"a {kind} is malformed: {error}.", "Dump it again, or go on without --usage."
            ) from error

    def discard(self, kind: str) -> None:
        (self._nodes if kind == "Pod" else self._devices).clear()

    def _add_pod(self, pod: _Pod) -> None:
        if pod.spec.node_name and pod.status.phase not in ("Succeeded", "Failed"):
            node = pod.spec.node_name
            self._nodes[node] = _sum(self._nodes[node], _pod_requests(pod), {"pods": Fraction(1)})

    def _add_claim(self, claim: _Claim) -> None:
        for result in claim.status.allocation.devices.results if claim.status.allocation else ():
            if not result.admin_access:
                key = result.driver, result.pool, result.device
                self._devices[key] = _sum(self._devices[key], _amounts(result.consumed_capacity))

    def rows(self, only_nodes: Container[str] | None = None) -> Iterator[Row]:
        for node, requests in sorted(self._nodes.items()):
            if only_nodes is None or node in only_nodes:
                yield _row("NodeUsage", node, {"node": node, "requests": _texts(requests)})
        for (driver, pool, device), consumed in sorted(self._devices.items()):
            body = {"driver": driver, "pool": pool, "device": device, "consumed": _texts(consumed)}
            yield _row("DeviceUsage", f"{driver}/{pool}/{device}", body)


def _pod_requests(pod: _Pod) -> _Amounts:
    """As the scheduler counts: the larger of start-up and steady state, plus overhead."""
    statuses = {
        status.name: status
        for status in pod.status.container_statuses + pod.status.init_container_statuses
    }
    resize_refused = any(
        (condition.type, condition.reason) == ("PodResizePending", "Infeasible")
        for condition in pod.status.conditions
    )

    def running(container: _Container) -> _Amounts:
        status = statuses.get(container.name)
        if status is None or status.resources is None:
            return _requested(container)
        held = _max(_amounts(status.resources.requests), _amounts(status.allocated_resources))
        return held if resize_refused else _max(held, _requested(container))

    sidecars: _Amounts = {}
    start_up: _Amounts = {}
    for container in pod.spec.init_containers:
        if container.restart_policy == "Always":
            sidecars = _sum(sidecars, running(container))
        else:
            start_up = _max(start_up, _sum(sidecars, _requested(container)))
    containers = _max(start_up, _sum(sidecars, *map(running, pod.spec.containers)))
    return _sum(containers | _amounts(pod.spec.resources.requests), _amounts(pod.spec.overhead))


def _requested(container: _Container) -> _Amounts:
    resources = container.resources or _Resources()
    return _amounts(resources.limits | resources.requests)


def _amounts(quantities: _Quantities) -> _Amounts:
    return {name: amount(text) for name, text in quantities.items()}


def _texts(amounts: _Amounts) -> dict[str, str]:
    return {name: format_quantity(value) for name, value in sorted(amounts.items())}


def _sum(*parts: _Amounts) -> _Amounts:
    total: _Amounts = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else value
    return total


def _max(left: _Amounts, right: _Amounts) -> _Amounts:
    return left | {name: max(value, left.get(name, value)) for name, value in right.items()}


def _row(kind: str, name: str, body: Mapping[str, object]) -> Row:
    return Row(kind, OWN_API_VERSION, name, msgspec.json.encode(body))
