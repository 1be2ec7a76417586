"""Takes out of a cluster what its workloads hold and a placeholder pod cannot.

A claim's allocation is status, which one `kubectl apply` cannot set, so allocated devices are
withheld instead, together with the counters that they consume. A part-used shared device stays
as it is wherever a new claim can take the same part of it.
"""

from collections import defaultdict
from fractions import Fraction

from msgspec.structs import replace

from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.snapshot.quantity import amount, format_quantity
from ghostgpu.transform.cluster.objects import (
    Capacity,
    Cluster,
    CounterSet,
    Device,
    Node,
    RequestPolicy,
    Slice,
)
from ghostgpu.transform.twin.allocations import holdings


def withhold_used(cluster: Cluster) -> Cluster:
    pods = {used.node: amount(used.requests.get("pods")) for used in cluster[NodeUsage]}
    nodes = [less_pod_slots(node, pods.get(node.name, Fraction(0))) for node in cluster.nodes]
    return withhold_devices(replace(cluster, nodes=nodes))


def withhold_devices(cluster: Cluster) -> Cluster:
    """The usage that is left in the result is what `holdings` still has to claim."""
    allocated, claimable = cluster.allocated(), list(holdings(cluster))
    usage = [allocated.pop(holding.key) for holding in claimable]
    left = [
        piece for each in cluster.slice_pools().values() for piece in _withhold(each, allocated)
    ]
    hosts = {holding.node for holding in claimable}
    nodes = [_with_one_more_slot(node) if node.name in hosts else node for node in cluster.nodes]
    return replace(cluster, nodes=nodes, slices=left).having(DeviceUsage, usage)


def _with_one_more_slot(node: Node) -> Node:
    """For the pod that holds its shared devices."""
    if "pods" not in node.allocatable:
        return node
    slots = format_quantity(amount(node.allocatable["pods"]) + 1)
    return replace(node, allocatable=node.allocatable | {"pods": slots})


def less_pod_slots(node: Node, pods: Fraction) -> Node:
    """One placeholder stands for all of a node's pods, so the other slots are taken away."""
    if pods <= 1 or "pods" not in node.allocatable:
        return node
    left = max(amount(node.allocatable["pods"]) - (pods - 1), Fraction(1))
    return replace(node, allocatable=node.allocatable | {"pods": format_quantity(left)})


def _withhold(
    slices: list[Slice], allocated: dict[tuple[str, str, str], DeviceUsage]
) -> list[Slice]:
    consumed: dict[tuple[str, str], Fraction] = defaultdict(Fraction)

    def remaining(piece: Slice, device: Device) -> Device | None:
        held = allocated.get((piece.driver, piece.slice_pool.name, device.name))
        if held is None:
            return device
        for consumption in device.consumes_counters:
            for name, counter in consumption.counters.items():
                consumed[consumption.counter_set, name] += amount(counter.value)
        return _remainder(device, held) if device.allow_multiple_allocations else None

    def drained(shared: CounterSet) -> CounterSet:
        left = {
            name: _less(counter, consumed[shared.name, name])
            for name, counter in shared.counters.items()
        }
        return CounterSet(shared.name, left)

    devices = [[left for d in piece.devices if (left := remaining(piece, d))] for piece in slices]
    return [
        replace(piece, devices=left, shared_counters=list(map(drained, piece.shared_counters)))
        for piece, left in zip(slices, devices, strict=True)
    ]


def _less(capacity: Capacity, used: Fraction) -> Capacity:
    if not used:
        return capacity
    return replace(capacity, value=format_quantity(max(amount(capacity.value) - used, Fraction(0))))


def _remainder(device: Device, held: DeviceUsage) -> Device | None:
    """What is left of a device that several claims share; None if a default request cannot fit."""
    capacity = {}
    for name, whole in device.capacity.items():
        used = amount(held.consumed.get(name))
        left = _less(whole, used)
        if used:
            policy = whole.request_policy
            if not amount(left.value) or (policy and amount(policy.default) > amount(left.value)):
                return None
            left = replace(left, request_policy=policy and _within(policy, amount(left.value)))
        capacity[name] = left
    # Its counters have been paid by the claims that it already has.
    return replace(device, capacity=capacity, consumes_counters=[])


def _within(policy: RequestPolicy, left: Fraction) -> RequestPolicy:
    """The API server refuses a policy that reaches past the capacity."""
    bounds = policy.valid_range
    if bounds:
        low, step = amount(bounds.min), amount(bounds.step)
        high = min(amount(bounds.max), left) if bounds.max else left
        high -= (high - low) % step if step else 0
        bounds = replace(
            bounds, max=format_quantity(high), step=bounds.step if low + step <= high else None
        )
    values = tuple(value for value in policy.valid_values if amount(value) <= left)
    return replace(policy, valid_values=values, valid_range=bounds)
