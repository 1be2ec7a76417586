"""A cluster as `diff` sees it: for each node, a list of things a scheduler could act on."""

from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import NamedTuple

import msgspec

from ghostgpu.snapshot.quantity import amount, format_quantity
from ghostgpu.transform.cluster import gates
from ghostgpu.transform.cluster.marks import STATE_TAINTS
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    Attribute,
    Capacity,
    Cluster,
    Device,
    Node,
    Slice,
    missing_slices,
    sole_node,
)
from ghostgpu.transform.privacy.aliases import NUMBER_PREFIX, is_aliased
from ghostgpu.transform.privacy.keep_list import rules


class Topic(Enum):
    """How each reads, and the gate without which a server drops it."""

    LABEL = "label {name}", None
    CAPACITY = "capacity {name}", None
    ALLOCATABLE = "allocatable {name}", None
    STATE = "state", None
    TAINT = "taint {name}", None
    ANNOTATION = "annotation {name}", None
    FEATURES = "declared features", gates.DECLARED_FEATURES
    NODE = "node", None
    CLASS = "DeviceClass {name}", None
    EXTENDED_RESOURCE = "extended resource of DeviceClass {name}", gates.EXTENDED_RESOURCES
    SLICE_POOL = "slice pool of {driver}", None
    SHARED_COUNTERS = "shared counters of {driver}", gates.PARTITIONS
    DEVICES = "{driver} devices", None
    CONSUMED_COUNTERS = "counters consumed by {driver} devices", gates.PARTITIONS
    DEVICE_TAINTS = "taints of {driver} devices", gates.DEVICE_TAINTS
    SHARED_ALLOCATION = "shared allocation of {driver} devices", gates.SHARED_DEVICES
    BINDING = "binding conditions of {driver} devices", gates.BINDING_CONDITIONS
    COMPATIBILITY = "compatibility groups of {driver} devices", gates.COMPATIBILITY_GROUPS
    NODE_COSTS = "node resources taken by {driver} devices", gates.NODE_COSTS
    NODE_OPERATIONS = "node operations skipped for {driver} devices", gates.NODE_OPERATIONS
    NODE_SELECTOR = "node selector of {driver} devices", None
    ATTRIBUTE = "attribute {name} of {driver} devices", None
    DEVICE_CAPACITY = "capacity {name} of {driver} devices", None

    def __init__(self, wording: str, gate: gates.Gate | None) -> None:
        self.wording = wording
        self.gate = gate

    __hash__ = object.__hash__

    def about(self, name: str = "", *, driver: str = "") -> "Subject":
        return Subject(self.name, name, driver)


class Subject(NamedTuple):
    """The topic is held by name, so that facts sort and hash as plain text does."""

    topic_name: str
    name: str
    driver: str

    @property
    def topic(self) -> Topic:
        return Topic[self.topic_name]

    def __str__(self) -> str:
        return self.topic.wording.format(name=self.name, driver=self.driver)


class Fact(NamedTuple):
    """`item` tells apart the devices or taints that share a subject."""

    subject: Subject
    item: str
    value: str


def cluster_facts(cluster: Cluster, *, with_classes: bool) -> dict[str | None, list[Fact]]:
    """By node name; what belongs to no one node is under None."""
    label, resource = cache(_label), cache(_resource)
    attribute, capacity = cache(_attribute), cache(_capacity)
    on_device = cache(_on_device)
    facts: dict[str | None, list[Fact]] = {None: []}
    for node in cluster.nodes:
        facts[node.name] = [
            *filter(None, map(label, node.labels.items())),
            *(resource(Topic.CAPACITY, pair) for pair in node.capacity.items()),
            *(resource(Topic.ALLOCATABLE, pair) for pair in node.allocatable.items()),
            *_state(node),
        ]
    for (driver, _), slices in cluster.slice_pools().items():
        facts[sole_node(slices)] += _slice_pool(driver, slices)
        for piece in slices:
            for device in piece.devices:
                name, owner = device.name, piece.node_name or device.node_name or None
                facts.setdefault(owner, []).extend(
                    [
                        *(on_device(driver, name, *pair) for pair in _device(piece, device)),
                        *(attribute(driver, name, pair) for pair in device.attributes.items()),
                        *(capacity(driver, name, pair) for pair in device.capacity.items()),
                    ]
                )
    for device_class in cluster.classes if with_classes else ():
        name, selects = device_class.name, " && ".join(device_class.expressions) or "any device"
        facts[None].append(Fact(Topic.CLASS.about(name), "", selects))
        if extended := device_class.extended_resource_name:
            facts[None].append(Fact(Topic.EXTENDED_RESOURCE.about(name), "", extended))
    return facts


def _label(pair: tuple[str, str]) -> Fact | None:
    key, value = pair
    is_ignored = key == HOSTNAME or key in rules("names.dropped_labels")
    return None if is_ignored else Fact(Topic.LABEL.about(key), "", value or '""')


@cache
def _by_value(quantity: str) -> str:
    return format_quantity(amount(quantity))


def _resource(topic: Topic, pair: tuple[str, str]) -> Fact:
    return Fact(topic.about(pair[0]), "", _by_value(pair[1]))


def _state(node: Node) -> Iterator[Fact]:
    yield Fact(Topic.STATE.about(), "", "in service" if node.in_service else "cordoned or NotReady")
    for taint in node.taints:
        if node.in_service or taint.key not in STATE_TAINTS:
            yield Fact(Topic.TAINT.about(taint.key), "", taint.text)
    for feature in node.declared_features:
        yield Fact(Topic.FEATURES.about(), "", feature)
    for key, text in node.annotations.items():
        yield Fact(Topic.ANNOTATION.about(key), "", text)


def _counters(counters: dict[str, Capacity]) -> str:
    return " ".join(f"{name}={_by_value(counter.value)}" for name, counter in counters.items())


def _slice_pool(driver: str, slices: list[Slice]) -> Iterator[Fact]:
    if missing_slices(slices):
        yield Fact(Topic.SLICE_POOL.about(driver=driver), "", "incomplete")
    for piece in slices:
        for shared in piece.shared_counters:
            yield Fact(
                Topic.SHARED_COUNTERS.about(driver=driver), shared.name, _counters(shared.counters)
            )


def _on_device(driver: str, device: str, topic: Topic, value: str) -> Fact:
    return Fact(topic.about(driver=driver), device, value)


def _device(piece: Slice, device: Device) -> Iterator[tuple[Topic, str]]:
    yield Topic.DEVICES, device.name
    for used in device.consumes_counters:
        yield Topic.CONSUMED_COUNTERS, f"{used.counter_set}: {_counters(used.counters)}"
        for group in used.compatibility_groups:
            yield Topic.COMPATIBILITY, f"{used.counter_set}: {group}"
    for resource, cost in device.node_allocatable_resources.items():
        for key, text in (cost.mapping | cost.overhead).items():
            value = text if key == "capacityKey" else _by_value(text)
            yield Topic.NODE_COSTS, f"{resource} {key}={value}"
    for operation in piece.skip_node_operations:
        yield Topic.NODE_OPERATIONS, operation
    for taint in device.taints:
        yield Topic.DEVICE_TAINTS, taint.text
    if device.allow_multiple_allocations:
        yield Topic.SHARED_ALLOCATION, "allowed"
    if device.binds_to_node or device.binding_conditions:
        binding = device.binds_to_node, device.binding_conditions, device.binding_failure_conditions
        yield Topic.BINDING, str(binding)
    if selector := piece.node_selector or device.node_selector:
        yield Topic.NODE_SELECTOR, msgspec.json.encode(selector).decode()


def _attribute(driver: str, device: str, pair: tuple[str, Attribute]) -> Fact:
    name, attribute = pair
    kind = "string" if attribute.string is not None else "+".join(msgspec.to_builtins(attribute))
    text = attribute.text if kind == "string" else f"{attribute.text} ({kind})"
    if attribute.integer is not None and is_aliased(name.rpartition("/")[2]):
        text = f"{NUMBER_PREFIX}{attribute.integer:04}"
    return Fact(Topic.ATTRIBUTE.about(name, driver=driver), device, text)


def _capacity(driver: str, device: str, pair: tuple[str, Capacity]) -> Fact:
    name, capacity = pair
    parts = [_by_value(capacity.value)]
    if policy := capacity.request_policy:
        bounds = msgspec.structs.asdict(policy.valid_range) if policy.valid_range else {}
        named = {"default": policy.default, **bounds}
        parts += [f"{key}={_by_value(text)}" for key, text in named.items() if text]
        parts += map(_by_value, policy.valid_values)
    return Fact(Topic.DEVICE_CAPACITY.about(name, driver=driver), device, " ".join(parts))
