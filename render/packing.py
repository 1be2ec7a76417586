"""Re-packs a slice pool's devices and counter sets into slices that one release accepts."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

import msgspec
from msgspec.structs import replace

from ghostgpu.render.releases import Release
from ghostgpu.snapshot.findings import Finding, warning
from ghostgpu.transform.cluster.objects import (
    Cluster,
    CounterSet,
    Device,
    Slice,
    has_lists,
    missing_slices,
)

_SEPARATE_COUNTERS_SINCE = 35
_DEVICES = 128
_DEVICES_WITH_EXTRAS = 64
_SETS = 8
_COUNTERS = 32
_CONSUMED_IN_1_34 = 1024
_TAINTS_IN_1_34 = 4
_SETS_PER_DEVICE = 2
# `kubectl apply` stores the whole object in an annotation, and those hold 256 KiB.
_BYTES = 200_000
_SIZED_FROM = 32

_LOSSES = {
    loss.code: loss
    for loss in (
        warning(
            "device-not-expressible",
            "{count} device(s) or counter set(s) exceed what {release} allows, or lack their "
            "counter set, and are left out. Render for the source's release with --kube-version.",
        ),
        warning(
            "device-order-changed",
            "In {count} slice pool(s), {release} needs devices beside their counter sets, which "
            "changes the order in which they are tried. Pass --kube-version 1.35 or later to "
            "keep it.",
        ),
    )
}


@dataclass
class _Bundle:
    """Devices, each with its place in the order, and the counter sets that go with them."""

    devices: list[tuple[int, Device]] = field(default_factory=list)
    sets: list[CounterSet] = field(default_factory=list)

    def __add__(self, other: "_Bundle") -> "_Bundle":
        return _Bundle(self.devices + other.devices, self.sets + other.sets)


def packed(cluster: Cluster, release: Release) -> tuple[Cluster, list[Finding]]:
    packer = _Packer(release)
    slices = [piece for each in cluster.slice_pools().values() for piece in packer.pack(each)]
    return replace(cluster, slices=slices), packer.findings()


class _Packer:
    def __init__(self, release: Release) -> None:
        self._minor = release.minor
        self._is_combined = release.minor < _SEPARATE_COUNTERS_SINCE
        self._losses: Counter[str] = Counter()

    def findings(self) -> list[Finding]:
        release = f"1.{self._minor}"
        return [
            replace(
                _LOSSES[code], message=_LOSSES[code].message.format(count=count, release=release)
            )
            for code, count in self._losses.items()
            if count
        ]

    def pack(self, slice_pool: list[Slice]) -> list[Slice]:
        # An incomplete slice pool stays as incomplete: that may be the bug being chased.
        missing = missing_slices(slice_pool)
        known_sets = {shared.name for piece in slice_pool for shared in piece.shared_counters}
        packed = []
        for run in self._runs(slice_pool):
            devices = [d for piece in run for d in piece.devices if self._is_legal(d, known_sets)]
            sets = [shared for piece in run for shared in piece.shared_counters]
            bundles = (
                self._combined(devices, sets) if self._is_combined else self._apart(devices, sets)
            )
            packed += [
                replace(run[0], shared_counters=each.sets, devices=[d for _, d in each.devices])
                for each in bundles or [_Bundle()]
            ]
        reference = replace(slice_pool[0].slice_pool, resource_slice_count=len(packed) + missing)
        return [replace(piece, slice_pool=reference) for piece in packed]

    def _runs(self, slice_pool: list[Slice]) -> list[list[Slice]]:
        """Neighbouring slices that select the same nodes, and so may be merged."""
        runs = [list(run) for _, run in groupby(slice_pool, key=_selection)]
        has_counters = any(piece.shared_counters for piece in slice_pool)
        if len(runs) > 1 and has_counters and self._is_combined:
            return [list(map(_selecting_per_device, slice_pool))]
        return runs

    def _is_legal(self, device: Device, known_sets: set[str]) -> bool:
        if self._is_combined:
            fits, counters = len(device.taints) <= _TAINTS_IN_1_34, 0
            for used in device.consumes_counters:
                counters += len(used.counters)
                fits = fits and counters <= _COUNTERS and used.counter_set in known_sets
        else:
            fits = len(device.consumes_counters) <= _SETS_PER_DEVICE
        if not fits:
            self._losses["device-not-expressible"] += 1
        return fits

    def _apart(self, devices: list[Device], sets: list[CounterSet]) -> list[_Bundle]:
        counters = [_Bundle(sets=sets[i : i + _SETS]) for i in range(0, len(sets), _SETS)]
        everything = _Bundle(list(enumerate(devices)))
        if devices and self._fits(everything):
            return [*counters, everything]
        return counters + self._filled([_Bundle([pair]) for pair in everything.devices])

    def _combined(self, devices: list[Device], sets: list[CounterSet]) -> list[_Bundle]:
        everything = _Bundle(list(enumerate(devices)), sets)
        if self._fits(everything):
            return [everything]
        bundles = self._filled(_inseparable(devices, sets))
        for bundle in bundles:
            bundle.devices.sort(key=lambda pair: pair[0])
        order = [place for bundle in bundles for place, _ in bundle.devices]
        self._losses["device-order-changed"] += order != sorted(order)
        return bundles

    def _filled(self, bundles: list[_Bundle]) -> list[_Bundle]:
        slices: list[_Bundle] = []
        for bundle in bundles:
            if slices and self._fits(joined := slices[-1] + bundle):
                slices[-1] = joined
            elif self._fits(bundle):
                slices.append(bundle)
            else:
                self._losses["device-not-expressible"] += len(bundle.devices) + len(bundle.sets)
        return slices

    def _fits(self, bundle: _Bundle) -> bool:
        devices = [device for _, device in bundle.devices]
        if self._is_combined:
            fits = (
                len(devices) <= _DEVICES
                and len(bundle.sets) <= _SETS
                and sum(len(shared.counters) for shared in bundle.sets) <= _COUNTERS
                and _consumed(devices) <= _CONSUMED_IN_1_34
            )
        else:
            fits = len(devices) <= _DEVICES_WITH_EXTRAS or (
                len(devices) <= _DEVICES
                and not any(d.taints or d.consumes_counters for d in devices)
                and not has_lists(devices)
            )
        return fits and (len(devices) < _SIZED_FROM or len(msgspec.json.encode(devices)) <= _BYTES)


def _selection(piece: Slice) -> tuple[object, ...]:
    where = piece.node_name, piece.node_selector, piece.all_nodes, piece.per_device_node_selection
    return *where, piece.skip_node_operations


def _selecting_per_device(piece: Slice) -> Slice:
    if piece.per_device_node_selection:
        return piece
    where = {
        "node_name": piece.node_name,
        "node_selector": piece.node_selector,
        "all_nodes": piece.all_nodes,
    }
    return Slice(
        piece.driver,
        piece.slice_pool,
        per_device_node_selection=True,
        shared_counters=piece.shared_counters,
        devices=[replace(device, **where) for device in piece.devices],
    )


def _consumed(devices: list[Device]) -> int:
    return sum([len(used.counters) for device in devices for used in device.consumes_counters])


def _inseparable(devices: list[Device], sets: list[CounterSet]) -> list[_Bundle]:
    """Groups that must share a slice, by first device."""
    of_set = {shared.name: _Bundle(sets=[shared]) for shared in sets}
    loose = []
    for place, device in enumerate(devices):
        linked = {
            id(b): b for used in device.consumes_counters if (b := of_set.get(used.counter_set))
        }
        bundle, *others = linked.values() or [_Bundle()]
        bundle.devices.append((place, device))
        for other in others:
            bundle.devices += other.devices
            bundle.sets += other.sets
            of_set |= {shared.name: bundle for shared in other.sets}
        if not linked:
            loose.append(bundle)
    bundles = loose + list({id(bundle): bundle for bundle in of_set.values()}.values())
    return sorted(
        bundles, key=lambda b: min((place for place, _ in b.devices), default=len(devices))
    )
