"""A cluster as `diff` sees it: for each node, a list of things a scheduler could act on."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import msgspec

from ghostgpu.snapshot.quantity import amount, format_quantity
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
from ghostgpu.transform.privacy.aliases import is_aliased
from ghostgpu.transform.privacy.keep_list import rules

# A node controller derives these from the state that is compared anyway.
_STATE_TAINTS = {f"node.kubernetes.io/{s}" for s in ("not-ready", "unreachable", "unschedulable")}


class Fact(NamedTuple):
    """`item` tells apart the devices or taints that share a subject."""

    subject: str
    item: str
    value: str


def cluster_facts(cluster: Cluster, *, with_classes: bool) -> dict[str | None, list[Fact]]:
    """By node name; what belongs to no one node is under None."""
    label, resource = cache(_label), cache(_resource)
    attribute, capacity = cache(_attribute), cache(_capacity)
    facts: dict[str | None, list[Fact]] = {None: []}
    for node in cluster.nodes:
        facts[node.name] = [
            *filter(None, map(label, node.labels.items())),
            *(resource("capacity", pair) for pair in node.capacity.items()),
            *(resource("allocatable", pair) for pair in node.allocatable.items()),
            *_state(node),
        ]
    for (driver, _), slices in cluster.pools().items():
        facts[sole_node(slices)] += _pool(driver, slices)
        for piece in slices:
            for device in piece.devices:
                name, owner = device.name, piece.node_name or device.node_name or None
                facts.setdefault(owner, []).extend(
                    [
                        *_device(piece, device),
                        *(attribute(driver, name, pair) for pair in device.attributes.items()),
                        *(capacity(driver, name, pair) for pair in device.capacity.items()),
                    ]
                )
    for device_class in cluster.classes if with_classes else ():
        subject = f"DeviceClass {device_class.name}"
        facts[None].append(Fact(subject, "", " && ".join(device_class.expressions) or "any device"))
        if extended := device_class.extended_resource_name:
            facts[None].append(Fact(f"extended resource of {subject}", "", extended))
    return facts


def _label(pair: tuple[str, str]) -> Fact | None:
    key, value = pair
    is_ignored = key == HOSTNAME or key in rules("names.dropped_labels")
    return None if is_ignored else Fact(f"label {key}", "", value or '""')


@cache
def _by_value(quantity: str) -> str:
    return format_quantity(amount(quantity))


def _resource(section: str, pair: tuple[str, str]) -> Fact:
    return Fact(f"{section} {pair[0]}", "", _by_value(pair[1]))


def _state(node: Node) -> Iterator[Fact]:
    yield Fact("state", "", "in service" if node.in_service else "cordoned or NotReady")
    for taint in node.taints:
        if node.in_service or taint.key not in _STATE_TAINTS:
            yield Fact(f"taint {taint.key}", "", taint.text)
    for key, text in node.annotations.items():
        yield Fact(f"annotation {key}", "", text)


def _counters(counters: dict[str, Capacity]) -> str:
    return " ".join(f"{name}={_by_value(counter.value)}" for name, counter in counters.items())


def _pool(driver: str, slices: list[Slice]) -> Iterator[Fact]:
    if missing_slices(slices):
        yield Fact(f"slice pool of {driver}", "", "incomplete")
    for piece in slices:
        for shared in piece.shared_counters:
            yield Fact(f"shared counters of {driver}", shared.name, _counters(shared.counters))


def _device(piece: Slice, device: Device) -> Iterator[Fact]:
    owner, name = f"{piece.driver} devices", device.name
    yield Fact(owner, name, name)
    for used in device.consumes_counters:
        text = f"{used.counter_set}: {_counters(used.counters)}"
        yield Fact(f"counters consumed by {owner}", name, text)
    for taint in device.taints:
        yield Fact(f"taints of {owner}", name, taint.text)
    if device.allow_multiple_allocations:
        yield Fact(f"shared allocation of {owner}", name, "allowed")
    if device.binds_to_node or device.binding_conditions:
        binding = device.binds_to_node, device.binding_conditions, device.binding_failure_conditions
        yield Fact(f"binding conditions of {owner}", name, str(binding))
    if selector := piece.node_selector or device.node_selector:
        yield Fact(f"node selector of {owner}", name, msgspec.json.encode(selector).decode())


def _attribute(driver: str, device: str, pair: tuple[str, Attribute]) -> Fact:
    name, attribute = pair
    kind = "string" if attribute.string is not None else "+".join(msgspec.to_builtins(attribute))
    text = attribute.text if kind == "string" else f"{attribute.text} ({kind})"
    if attribute.integer is not None and is_aliased(name.rpartition("/")[2]):
        text = f"number-{attribute.integer:04}"
    return Fact(f"attribute {name} of {driver} devices", device, text)


def _capacity(driver: str, device: str, pair: tuple[str, Capacity]) -> Fact:
    name, capacity = pair
    parts = [_by_value(capacity.value)]
    if policy := capacity.request_policy:
        bounds = msgspec.structs.asdict(policy.valid_range) if policy.valid_range else {}
        named = {"default": policy.default, **bounds}
        parts += [f"{key}={_by_value(text)}" for key, text in named.items() if text]
        parts += map(_by_value, policy.valid_values)
    return Fact(f"capacity {name} of {driver} devices", device, " ".join(parts))
