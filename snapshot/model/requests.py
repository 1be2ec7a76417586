"""What a pod requests, added up as the scheduler does it."""

from collections.abc import Iterator
from fractions import Fraction

from ghostgpu.snapshot.model import served
from ghostgpu.snapshot.quantity import amount, format_quantity

Amounts = dict[str, Fraction]


def pod_requests(spec: served.PodSpec, status: served.PodStatus) -> dict[str, str]:
    """The larger of start-up and steady state, unless the pod has its own, plus overhead."""
    held = {each.name: each for each in status.container_statuses + status.init_container_statuses}
    is_refused = is_resize_refused(status)

    def running(container: served.Container) -> Amounts:
        return _resized(_requested(container.resources), held.get(container.name), is_refused)

    sidecars: Amounts = {}
    start_up: Amounts = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            sidecars = added(sidecars, running(container))
        else:
            start_up = _larger(start_up, added(sidecars, _requested(container.resources)))
    total = _larger(start_up, added(sidecars, *map(running, spec.containers)))
    total = added(total, *_device_costs(status))
    if own := amounts(spec.resources.requests):
        resized = _resized(own, status, is_refused)
        total |= {name: resized.get(name, Fraction(0)) for name in own}
    return texts(added(amounts(spec.resources.limits) | total, amounts(spec.overhead)))


def is_resize_refused(status: served.PodStatus) -> bool:
    return any(
        each.type == "PodResizePending" and each.reason == "Infeasible"
        for each in status.conditions
    )


def _device_costs(status: served.PodStatus) -> Iterator[Amounts]:
    for claim in status.node_allocatable_resource_claim_statuses:
        for cost in claim.mapping + claim.overhead:
            of_containers = amount(cost.per_container) * len(claim.containers)
            yield {cost.name: amount(cost.quantity) + amount(cost.per_pod) + of_containers}


def _resized(wanted: Amounts, status: served.Held | None, is_refused: bool) -> Amounts:
    if status is None or status.resources is None:
        return wanted
    held = _larger(amounts(status.resources.requests), amounts(status.allocated_resources))
    return held if is_refused else _larger(held, wanted)


def _requested(resources: served.Resources) -> Amounts:
    return amounts(resources.limits | resources.requests)


def amounts(quantities: dict[str, str]) -> Amounts:
    return {name: amount(text) for name, text in quantities.items()}


def texts(values: Amounts) -> dict[str, str]:
    return {name: format_quantity(value) for name, value in sorted(values.items())}


def added(*parts: Amounts) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else value
    return total


def _larger(left: Amounts, right: Amounts) -> Amounts:
    return left | {name: max(value, left.get(name, value)) for name, value in right.items()}
