"""Applies the policy to every field of a cluster. Nothing is copied without passing through it."""

import operator
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from ghostgpu.snapshot.findings import GAPS
from ghostgpu.snapshot.format import Gap, Metadata
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    Capacity,
    Cluster,
    Consumption,
    CounterSet,
    Device,
    DeviceClass,
    DeviceUsage,
    Node,
    NodeSelector,
    NodeUsage,
    PoolRef,
    Requirement,
    Slice,
    Taint,
    Term,
)
from ghostgpu.transform.privacy import cel, keep_list
from ghostgpu.transform.privacy.aliases import Aliases
from ghostgpu.transform.privacy.keep_list import rules, version_numbers
from ghostgpu.transform.privacy.policy import Entry, Policy
from ghostgpu.transform.privacy.registrations import redact_registration

_Item = TypeVar("_Item")
_Collect = Callable[[Iterable[Entry[Any]]], dict[str, Any]]

_KEY = operator.itemgetter(0)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}
_GAP_SUBJECTS = ("resourceslices", "deviceclasses", "resourceclaims")


def redact_clusters(
    clusters: Sequence[Cluster], keep: Sequence[str] = (), *, exact: bool = False
) -> tuple[list[Cluster], Aliases]:
    """Redact with one table of aliases. The first pass only learns what needs one.

    The given clusters are emptied on the way, so that a large fleet is never held twice.
    """
    aliases = Aliases()
    for cluster in clusters:
        _Redactor(cluster, Policy(aliases, keep, cluster.nodes, exact), _discarded).survey()
    aliases.number()
    redactors = [_Redactor(c, Policy(aliases, keep, c.nodes, exact), _collected) for c in clusters]
    return [redactor.run(keep) for redactor in redactors], aliases


def _drained(items: list[_Item]) -> Iterator[_Item]:
    items.reverse()
    while items:
        yield items.pop()


def _collected(entries: Iterable[Entry[Any]]) -> dict[str, Any]:
    return dict(sorted(filter(None, entries), key=_KEY))


def _discarded(entries: Iterable[Entry[Any]]) -> dict[str, Any]:
    deque(entries, 0)
    return {}


class _Redactor:
    def __init__(self, cluster: Cluster, policy: Policy, collect: _Collect) -> None:
        self._collect = collect
        self._source = cluster
        self._policy = policy
        self._alias = policy.alias
        self._node_names = {node.name for node in cluster.nodes}

    def survey(self) -> None:
        """Visit everything that `run` will, keeping nothing."""
        source = self._source
        visits = chain(
            map(self._node, source.nodes),
            map(self._slice, source.slices),
            map(self._class, source.classes),
            map(self._node_usage, source.node_usage),
            map(self._device_usage, source.device_usage),
        )
        deque(visits, maxlen=0)

    def run(self, keep: Sequence[str]) -> Cluster:
        source = self._source
        # In this order because classes are screened against slices, and selectors against nodes.
        classes = list(filter(None, map(self._class, source.classes)))
        slices = list(map(self._slice, _drained(source.slices)))
        return replace(
            source,
            classes=sorted(classes, key=lambda each: each.name),
            slices=sorted(slices, key=lambda each: (each.driver, each.pool.name)),
            nodes=list(map(self._node, _drained(source.nodes))),
            node_usage=list(map(self._node_usage, source.node_usage)),
            device_usage=list(map(self._device_usage, source.device_usage)),
            # Last, because it reports what the others dropped.
            metadata=self._metadata(keep),
        )

    def _metadata(self, keep: Sequence[str]) -> Metadata:
        given = self._source.metadata
        gaps = Counter(self._policy.gaps)
        for gap in given.gaps:
            is_generic = gap.subject in _GAP_SUBJECTS or gap.subject in rules("names.classes")
            if gap.code in GAPS:
                gaps[gap.code, gap.subject if is_generic else ""] += gap.count
        return Metadata(
            captured_at=given.captured_at
            if _TIMESTAMP.fullmatch(given.captured_at or "")
            else None,
            server_version=version_numbers(given.server_version or ""),
            redacted=True,
            keep=sorted(set(keep)),
            usage=given.usage,
            gaps=[Gap(*key, count) for key, count in sorted(gaps.items())],
        )

    def _node_name(self, name: str) -> str:
        return name and self._alias("node" if name in self._node_names else "value", name)

    def _node(self, node: Node) -> Node:
        policy, name = self._policy, self._alias("node", node.name)
        annotations = {
            key: safe
            for key, text in sorted(node.annotations.items())
            if (safe := redact_registration(text, policy)) is not None
        }
        return Node(
            name=name,
            labels={HOSTNAME: name} | self._collect(policy.labels(node.labels)),
            annotations=annotations,
            taints=self._taints(node.taints),
            unschedulable=node.unschedulable,
            ready=node.ready,
            capacity=self._collect(policy.resources(node.capacity)),
            allocatable=self._collect(policy.resources(node.allocatable)),
            info=self._collect(policy.info(node.info)),
        )

    def _taints(self, taints: list[Taint]) -> list[Taint]:
        return sorted(filter(None, map(self._policy.taint, taints)))

    def _pool_name(self, name: str) -> str:
        return self._alias("node" if name in self._node_names else "pool", name)

    def _slice(self, piece: Slice) -> Slice:
        policy, driver, pool = self._policy, piece.driver, piece.pool
        return Slice(
            driver=policy.driver(driver),
            pool=PoolRef(self._pool_name(pool.name), pool.generation, pool.resource_slice_count),
            node_name=self._node_name(piece.node_name),
            node_selector=self._selector(piece.node_selector),
            all_nodes=piece.all_nodes,
            per_device_node_selection=piece.per_device_node_selection,
            shared_counters=[
                CounterSet(
                    policy.device_name(driver, shared.name),
                    self._collect(policy.counters(driver)(shared.counters)),
                )
                for shared in piece.shared_counters
            ],
            devices=[self._device(driver, device) for device in piece.devices],
        )

    def _device(self, driver: str, device: Device) -> Device:
        policy = self._policy
        safe = Device(
            name=policy.device_name(driver, device.name),
            attributes=self._collect(policy.attributes(driver)(device.attributes)),
            capacity=self._collect(policy.capacities(driver)(device.capacity)),
            all_nodes=device.all_nodes,
            allow_multiple_allocations=device.allow_multiple_allocations,
            binds_to_node=device.binds_to_node,
        )
        for consumed in device.consumes_counters:
            counters = self._collect(policy.counters(driver)(consumed.counters))
            name = policy.device_name(driver, consumed.counter_set)
            safe.consumes_counters.append(Consumption(name, counters))
        if device.node_name or device.node_selector:
            safe.node_name = self._node_name(device.node_name)
            safe.node_selector = self._selector(device.node_selector)
        if device.taints:
            safe.taints = self._taints(device.taints)
        if device.binding_conditions or device.binding_failure_conditions:
            safe.binding_conditions = self._conditions(driver, device.binding_conditions)
            failures = device.binding_failure_conditions
            safe.binding_failure_conditions = self._conditions(driver, failures)
        return safe

    def _conditions(self, driver: str, names: list[str]) -> list[str]:
        if self._policy.is_kept(driver):
            return names
        return [self._alias("condition", name) for name in names]

    def _selector(self, selector: NodeSelector | None) -> NodeSelector | None:
        if selector is None:
            return None
        terms = [
            Term(
                [new for old in term.match_expressions for new in self._on_label(old)],
                [
                    Requirement(
                        "metadata.name", old.operator, list(map(self._node_name, old.values))
                    )
                    for old in term.match_fields
                    if self._is_legal(old, "In", "NotIn")
                ],
            )
            for term in selector.node_selector_terms
        ]
        return NodeSelector(terms)

    def _is_legal(self, requirement: Requirement, *operators: str) -> bool:
        if requirement.operator not in operators:
            self._policy.malformed()
        return requirement.operator in operators

    def _on_label(self, old: Requirement) -> list[Requirement]:
        if not self._is_legal(old, "In", "NotIn", "Exists", "DoesNotExist", *_COMPARISONS):
            return []
        if old.key == HOSTNAME:
            names = [self._hosts.get(host) or self._alias("value", host) for host in old.values]
            return [Requirement(HOSTNAME, old.operator, names)]
        key, how, values = self._policy.key(old.key), old.operator, old.values
        is_integer = keep_list.labels().form_of(old.key) in ("int", "version_part")
        if how in _COMPARISONS and not is_integer and not self._policy.is_kept(old.key):
            # An alias is no number, so name the values that passed the comparison.
            how, values = "In", self._values_passing(old)
            if not values:
                return [Requirement(key, "Exists"), Requirement(key, "DoesNotExist")]
        pairs = filter(None, (self._policy.labels.by_key[old.key][value] for value in values))
        return [Requirement(key, how, [value for _, value in pairs])]

    def _values_passing(self, comparison: Requirement) -> list[str]:
        def passes(value: str) -> bool:
            try:
                return bool(
                    _COMPARISONS[comparison.operator](int(value), int(comparison.values[0]))
                )
            except (ValueError, IndexError):
                return False

        return sorted(
            filter(passes, {n.labels.get(comparison.key, "") for n in self._source.nodes})
        )

    @cached_property
    def _hosts(self) -> dict[str, str]:
        return {n.labels.get(HOSTNAME, n.name): self._node_name(n.name) for n in self._source.nodes}

    @cached_property
    def _products(self) -> set[str]:
        return {
            attribute.text
            for piece in self._source.slices
            if piece.driver in rules("names.drivers")
            for device in piece.devices
            if (attribute := device.attributes.get("productName"))
            and keep_list.has_form(attribute.text, "hardware_name")
        }

    def _class(self, given: DeviceClass) -> DeviceClass | None:
        policy = self._policy
        unsafe = [
            text
            for text in given.expressions
            if not policy.is_kept(given.name)
            and not cel.is_generic(text, self._products, policy.is_kept)
        ]
        if unsafe and not policy.exact:
            is_public = given.name in rules("names.classes")
            policy.gaps["class-dropped", given.name if is_public else ""] += 1
            return None
        resource = given.extended_resource_name
        return DeviceClass(
            policy.name("names.classes", "class", given.name),
            [self._alias("expression", t) if t in unsafe else t for t in given.expressions],
            resource and policy.name("names.resources", "resource", resource),
        )

    def _node_usage(self, used: NodeUsage) -> NodeUsage:
        return NodeUsage(
            self._node_name(used.node), self._collect(self._policy.resources(used.requests))
        )

    def _device_usage(self, held: DeviceUsage) -> DeviceUsage:
        policy, driver = self._policy, held.driver
        consumed = {name: Capacity(value) for name, value in held.consumed.items()}
        return DeviceUsage(
            policy.driver(driver),
            self._pool_name(held.pool),
            policy.device_name(driver, held.device),
            {k: v.value for k, v in self._collect(policy.capacities(driver)(consumed)).items()},
        )
