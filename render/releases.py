"""The Kubernetes release that a twin is for, and the feature gates that it needs there."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.transform.cluster.objects import Cluster, Device

OLDEST_MINOR = 34
GATES_ON_SINCE = 36
LISTS_SINCE = 36
_LISTS = attrgetter("strings", "ints", "bools", "versions")
_VERSION = re.compile(r"v?1\.(\d{1,2})(?:\.(\d{1,3})(?:[-+].*)?)?")

_DEVICE_GATES: dict[str, Callable[[Device], object]] = {
    "DRADeviceTaints": lambda device: device.taints,
    "DRAConsumableCapacity": lambda device: device.allow_multiple_allocations,
    "DRADeviceBindingConditions": lambda device: device.binds_to_node or device.binding_conditions,
}


@dataclass(frozen=True, order=True)
class Release:
    minor: int
    patch: int = 0


def choose_release(given: str | None, cluster: Cluster) -> Release:
    if given is not None:
        release = _parse(given)
        if release is None or release.minor < OLDEST_MINOR:
            raise MisuseError(
                f"--kube-version {given} is not a release that a twin can run on.",
                f"Give 1.{OLDEST_MINOR} or later; slices from older clusters are converted.",
            )
        return release
    kubelets = {node.info.get("kubeletVersion", "") for node in cluster.nodes}
    versions = [cluster.metadata.server_version] if cluster.metadata.server_version else kubelets
    return max([Release(OLDEST_MINOR), *filter(None, map(_parse, versions))])


def _parse(text: str) -> Release | None:
    match = _VERSION.fullmatch(text)
    return Release(int(match[1]), int(match[2] or 0)) if match else None


def has_lists(device: Device) -> bool:
    return any(map(any, map(_LISTS, device.attributes.values())))


def create_command(cluster: Cluster, release: Release) -> str:
    """The kwokctl line for a cluster that will not silently drop any of these slices' fields."""
    devices = [device for piece in cluster.slices for device in piece.devices]
    gates = {gate for gate, uses in _DEVICE_GATES.items() if any(map(uses, devices))}
    if any(piece.shared_counters or piece.per_device_node_selection for piece in cluster.slices):
        gates.add("DRAPartitionableDevices")
    if any(device_class.extended_resource_name for device_class in cluster.classes):
        gates.add("DRAExtendedResource")
    if release.minor >= GATES_ON_SINCE:
        gates = {"DRAListTypeAttributes"} if any(map(has_lists, devices)) else set()
    words = [f"KWOK_KUBE_VERSION=v1.{release.minor}.{release.patch} kwokctl create cluster"]
    if gates:
        words.append(f"--kube-feature-gates={','.join(f'{gate}=true' for gate in sorted(gates))}")
    if "DRADeviceTaints" in gates:
        # Without this API the scheduler waits for ever on its informer for taint rules.
        words.append("--kube-runtime-config=resource.k8s.io/v1alpha3=true")
    return " ".join(words)
