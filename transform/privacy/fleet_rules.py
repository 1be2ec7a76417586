"""What becomes of each field of the fleet's kinds."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    Capacity,
    Device,
    DeviceClass,
    DeviceUsage,
    Node,
    NodeCost,
    NodeUsage,
    Slice,
    Taint,
    without_attributes,
)
from ghostgpu.transform.memo import each_once
from ghostgpu.transform.privacy import cel
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.policy import Policy
from ghostgpu.transform.privacy.registrations import redact_registration
from ghostgpu.transform.privacy.selectors import node_selector

_NODE_OPERATIONS = ("NodePrepareResources", "NodeUnprepareResources", "*")
_COSTS = ("capacityMultiplier", "deviceMultiplier", "perPod", "perContainer")


def node(given: Node, policy: Policy) -> Node:
    name = policy.alias("node", given.name)
    host = {HOSTNAME: name}
    if policy.index.is_case:
        # Pods spread and repel by this label, so it must be as missing or repeated as it was.
        host = {HOSTNAME: policy.host(given.labels[HOSTNAME])} if HOSTNAME in given.labels else {}
    return rebuilt(
        given,
        name=name,
        labels=host | policy.each(given.labels, policy.label),
        annotations={
            key: safe
            for key, text in sorted(given.annotations.items())
            if (safe := redact_registration(text, policy)) is not None
        },
        taints=_taints(given.taints, policy),
        unschedulable=given.unschedulable,
        ready=given.ready,
        capacity=policy.each(given.capacity, policy.resource),
        allocatable=policy.each(given.allocatable, policy.resource),
        info=policy.each(given.info, policy.node_info),
        declared_features=sorted(set(map(policy.feature, given.declared_features))),
        twin_index=given.twin_index,
        host_names=[],
    )


def _taints(taints: list[Taint], policy: Policy) -> list[Taint]:
    return sorted(filter(None, map(policy.taint, taints))) if taints else []


def resource_slice(given: Slice, policy: Policy) -> Slice:
    driver, slice_pool = given.driver, given.slice_pool
    return rebuilt(
        given,
        driver=policy.driver(driver),
        slice_pool=rebuilt(
            slice_pool,
            name=policy.slice_pool(slice_pool.name),
            generation=slice_pool.generation,
            resource_slice_count=slice_pool.resource_slice_count,
        ),
        node_name=policy.node_name(given.node_name),
        node_selector=node_selector(given.node_selector, policy),
        all_nodes=given.all_nodes,
        per_device_node_selection=given.per_device_node_selection,
        shared_counters=[
            rebuilt(
                shared,
                name=policy.device_name(driver, shared.name),
                counters=policy.each(shared.counters, policy.counter, driver),
            )
            for shared in given.shared_counters
        ],
        devices=_devices(given.devices, driver, policy),
        partition_type_attribute="",
        skip_node_operations=[
            each for each in given.skip_node_operations if policy.one_of(each, _NODE_OPERATIONS)
        ],
    )


def _devices(given: list[Device], driver: str, policy: Policy) -> list[Device]:
    bare = without_attributes(given)
    safe = policy.remembered(
        (driver, bare), lambda: [_bare_device(d, driver, policy) for d in bare]
    )
    rule = partial(policy.each, rule=policy.attribute, driver=driver)
    attributes = each_once(rule, (device.attributes for device in given))
    return [replace(device, attributes=each) for device, each in zip(safe, attributes, strict=True)]


def _bare_device(given: Device, driver: str, policy: Policy) -> Device:
    return rebuilt(
        given,
        name=policy.device_name(driver, given.name),
        attributes={},
        capacity=policy.each(given.capacity, policy.capacity, driver),
        consumes_counters=[
            rebuilt(
                consumed,
                counter_set=policy.device_name(driver, consumed.counter_set),
                counters=policy.each(consumed.counters, policy.counter, driver),
                compatibility_groups=[
                    group if driver in policy.keep else policy.value("device_type", group)
                    for group in consumed.compatibility_groups
                ],
            )
            for consumed in given.consumes_counters
        ],
        node_name=policy.node_name(given.node_name),
        node_selector=node_selector(given.node_selector, policy),
        all_nodes=given.all_nodes,
        taints=_taints(given.taints, policy),
        allow_multiple_allocations=given.allow_multiple_allocations,
        binds_to_node=given.binds_to_node,
        binding_conditions=_conditions(given.binding_conditions, driver, policy),
        binding_failure_conditions=_conditions(given.binding_failure_conditions, driver, policy),
        node_allocatable_resources={
            policy.resource_name(name): _node_cost(cost, driver, policy)
            for name, cost in sorted(given.node_allocatable_resources.items())
        },
    )


def _node_cost(given: NodeCost, driver: str, policy: Policy) -> NodeCost:
    def safe(parts: dict[str, str]) -> Iterator[tuple[str, str]]:
        for key, text in sorted(parts.items()):
            if key == "capacityKey":
                yield key, policy.capacity_name(driver, text)
            elif key in _COSTS and parse_quantity(text) is not None:
                yield key, text
            else:
                policy.malformed()

    return rebuilt(given, mapping=dict(safe(given.mapping)), overhead=dict(safe(given.overhead)))


def _conditions(names: list[str], driver: str, policy: Policy) -> list[str]:
    if not names or driver in policy.keep:
        return names
    return [policy.alias("condition", name) for name in names]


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


def node_usage(given: NodeUsage, policy: Policy) -> NodeUsage:
    requests = policy.each(given.requests, policy.resource)
    return rebuilt(given, node=policy.node_name(given.node), requests=requests)


def device_usage(given: DeviceUsage, policy: Policy) -> DeviceUsage:
    driver = given.driver
    return rebuilt(
        given,
        driver=policy.driver(driver),
        slice_pool=policy.slice_pool(given.slice_pool),
        device=policy.device_name(driver, given.device),
        consumed=capacity_amounts(given.consumed, driver, policy),
    )


def capacity_amounts(amounts: dict[str, str], driver: str, policy: Policy) -> dict[str, str]:
    capacities = {name: Capacity(value) for name, value in amounts.items()}
    return {name: c.value for name, c in policy.each(capacities, policy.capacity, driver).items()}
