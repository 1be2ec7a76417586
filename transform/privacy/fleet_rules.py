"""The rules for the marks that only the fleet's kinds have."""

from collections.abc import Callable
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from ghostgpu.snapshot.memo import cache_by
from ghostgpu.snapshot.model.marks import Rule
from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    Capacity,
    Device,
    DeviceClass,
    Node,
    without_attributes,
)
from ghostgpu.transform.privacy import cel
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.policy import Policy

_OPERATIONS = ("NodePrepareResources", "NodeUnprepareResources", "*")
_COSTS = ("capacityMultiplier", "deviceMultiplier", "perPod", "perContainer")


def own_labels(given: Node, policy: Policy) -> dict[str, str]:
    host = {HOSTNAME: policy.node_name(given.name)}
    if policy.index.is_case:
        # Pods spread and repel by this label, so it must be as missing or repeated as it was.
        host = {HOSTNAME: policy.host(given.labels[HOSTNAME])} if HOSTNAME in given.labels else {}
    return host | policy.each(given.labels, policy.label)


def device_rules(driver: str, policy: Policy, redact: Rule) -> dict[str, Callable[..., Any]]:
    """What a name on a device means hangs on its driver."""
    is_kept = bool(driver) and driver in policy.keep
    redact_all = cache_by(encode, lambda bare: list(map(redact, bare)))

    def each(rule: Callable[..., Any]) -> Callable[..., Any]:
        return lambda given, _=None: policy.each(given, rule, driver)

    def devices(given: list[Device], _: Policy) -> list[Device]:
        attributes = cache_by(id, each(policy.attribute))
        pairs = zip(redact_all(without_attributes(given)), given, strict=True)
        return [replace(bare, attributes=attributes(old.attributes)) for bare, old in pairs]

    def cost(key: str, text: str) -> tuple[str, str] | None:
        if key == "capacityKey":
            return key, policy.capacity_name(driver, text)
        if key in _COSTS and parse_quantity(text) is not None:
            return key, text
        policy.malformed()
        return None

    return {
        "devices": devices,
        "device_name": lambda name, _: policy.device_name(driver, name),
        "attributes": each(policy.attribute),
        "capacities": each(policy.capacity),
        "counters": each(policy.counter),
        "condition": lambda name, _: name if is_kept else policy.alias("condition", name),
        "compatibility_group": lambda g, _: g if is_kept else policy.value("device_type", g),
        "node_costs": lambda given, _: {
            policy.resource_name(name): redact(costs) for name, costs in sorted(given.items())
        },
        "costs": lambda given, _: policy.each(given, cost),
        "node_operations": lambda given, _: [o for o in given if policy.one_of(o, _OPERATIONS)],
    }


def device_class(given: DeviceClass, policy: Policy) -> DeviceClass | None:
    name, resource = class_name(given.name, policy), given.extended_resource_name
    if (expressions := policy.once(class_expressions, given)) is None:
        policy.gaps["class-dropped", name] += 1
        return None
    return rebuilt(
        given,
        name=name,
        expressions=expressions,
        extended_resource_name=resource and policy.resource_name(resource),
    )


def class_name(name: str, policy: Policy) -> str:
    return policy.name("names.classes", "class", name)


def class_expressions(given: DeviceClass, policy: Policy) -> list[str] | None:
    """None if one of them cannot be made safe."""
    if given.name in policy.keep:
        return given.expressions
    if policy.exact:
        return [
            text if cel.is_unchanged(text, policy) else policy.alias("expression", text)
            for text in given.expressions
        ]
    try:
        return [cel.rewritten(text, policy) for text in given.expressions]
    except cel.Unsafe:
        return None


def capacity_amounts(amounts: dict[str, str], driver: str, policy: Policy) -> dict[str, str]:
    capacities = {name: Capacity(value) for name, value in amounts.items()}
    return {name: c.value for name, c in policy.each(capacities, policy.capacity, driver).items()}
