"""The used part of a shared device, as requests that a scheduler will grant exactly."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ghostgpu.snapshot.model.fleet import DeviceUsage
from ghostgpu.snapshot.quantity import amount, format_quantity
from ghostgpu.transform.cluster.objects import Capacity, Cluster, Device

_MOST_REQUESTS = 32
_MOST_ATTRIBUTES_AND_CAPACITIES = 32


class Allocation(NamedTuple):
    """`requests` claims of `each` take what is used of the device."""

    key: tuple[str, str, str]
    node: str
    requests: int
    each: dict[str, str]
    is_tainted: bool


def holdings(cluster: Cluster) -> Iterator[Allocation]:
    allocated = cluster.allocated()
    for node, found in cluster.local_devices().items() if allocated else ():
        for piece, device in found:
            key = piece.driver, piece.slice_pool.name, device.name
            if key in allocated and _can_be_claimed(device):
                parts = _equal_parts(device, allocated[key])
                if parts:
                    yield Allocation(key, node, *parts, bool(device.taints))


def _can_be_claimed(device: Device) -> bool:
    has_room = len(device.attributes) + len(device.capacity) < _MOST_ATTRIBUTES_AND_CAPACITIES
    is_plain = not (device.binding_conditions or device.node_allocatable_resources)
    return device.allow_multiple_allocations and has_room and is_plain


def _equal_parts(device: Device, held: DeviceUsage) -> tuple[int, dict[str, str]] | None:
    """The fewest, since a policy may not allow the sum of several claims as one request."""
    used = {name: amount(held.consumed.get(name)) for name in device.capacity}
    if any(used[name] > amount(whole.value) for name, whole in device.capacity.items()):
        return None
    for count in range(1, _MOST_REQUESTS + 1):
        if all(_is_granted(used[name] / count, whole) for name, whole in device.capacity.items()):
            return count, {name: format_quantity(value / count) for name, value in used.items()}
    return None


def _is_granted(wanted: Fraction, capacity: Capacity) -> bool:
    """Whether a request for it is neither rounded up nor refused."""
    policy = capacity.request_policy
    if wanted.denominator != 1 or policy is None:
        return wanted.denominator == 1
    if policy.valid_values:
        return wanted in map(amount, policy.valid_values)
    if not (bounds := policy.valid_range):
        return True
    low, step = amount(bounds.min), amount(bounds.step) or 1
    return low <= wanted <= amount(bounds.max or capacity.value) and (wanted - low) % step == 0
