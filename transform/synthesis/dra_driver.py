"""The ResourceSlices that a vendor's DRA driver would publish for one node."""

import re
import uuid

from ghostgpu.transform.cluster.objects import (
    Attribute,
    Capacity,
    Consumption,
    CounterSet,
    Device,
    Range,
    RequestPolicy,
    Slice,
    SlicePool,
)
from ghostgpu.transform.hardware.profiles import read_profile_name
from ghostgpu.transform.hardware.tables import Card, Profile
from ghostgpu.transform.synthesis.blueprint import Blueprint
from ghostgpu.transform.synthesis.device_plugin import family

_ONE = Capacity("1")
_FIRST_WITH_LIVE_MIG_SWITCH = 9.0


def made_up_uuid(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def slices(blueprint: Blueprint, node: str) -> list[Slice]:
    driver = f"gpu.{blueprint.vendor}.com"
    maker = _amd_devices if blueprint.vendor == "amd" else _nvidia_devices
    per_card = [maker(blueprint, node, index) for index in range(len(blueprint.layouts))]
    if blueprint.strategy == "dynamic" and blueprint.card:
        counters = _counters(range(blueprint.card.memory_slices), has_media=True)
        sets = [
            [CounterSet(f"gpu-{index}-counter-set", counters)] for index in range(len(per_card))
        ]
    else:
        per_card, sets = [[device for devices in per_card for device in devices]], [[]]
    slice_pool = SlicePool(node, 1, len(per_card))
    return [
        Slice(driver, slice_pool, node_name=node, shared_counters=shared, devices=devices)
        for devices, shared in zip(per_card, sets, strict=True)
    ]


def _texts(**values: str | None) -> dict[str, Attribute]:
    return {name: Attribute(string=text) for name, text in values.items() if text}


def _memory(mib: int | None) -> dict[str, Capacity]:
    return {"memory": Capacity(f"{mib}Mi")} if mib else {}


def _numa(blueprint: Blueprint, index: int) -> dict[str, Attribute]:
    if not (nodes := blueprint.given.numa_nodes):
        return {}
    number = index * nodes // len(blueprint.layouts)
    return {"resource.kubernetes.io/numaNode": Attribute(integer=number)}


def _amd_devices(blueprint: Blueprint, node: str, index: int) -> list[Device]:
    parts = blueprint.parts_per_card
    attributes = _numa(blueprint, index) | _texts(
        type="amdgpu-partition" if parts > 1 else "amdgpu",
        productName=blueprint.product,
        partitionProfile=blueprint.given.partition_mode,
        **{"parentDeviceID" if parts > 1 else "deviceID": made_up_uuid(node, index)},
    )
    memory = _memory(blueprint.memory_mib and blueprint.memory_mib // parts)
    numbers = range(index * parts, (index + 1) * parts)
    return [Device(f"gpu-{number}-{128 + number}", attributes, memory) for number in numbers]


def _counters(memory_slices: range, *, has_media: bool) -> dict[str, Capacity]:
    """The one optical-flow engine is what limits a card to one +me instance."""
    counters = {f"memory-slice-{number}": _ONE for number in memory_slices}
    return counters | {"ofa-engines": _ONE} if has_media else counters


def _nvidia_devices(blueprint: Blueprint, node: str, index: int) -> list[Device]:
    given, card, layout = blueprint.given, blueprint.card, blueprint.layouts[index]
    card_uuid = f"GPU-{made_up_uuid(node, index)}"
    common = _numa(blueprint, index) | _texts(productName=_driver_spelling(blueprint.product))
    if version := blueprint.compute_capability:
        common["cudaComputeCapability"] = Attribute(version=f"{version}.0")
        common |= _texts(architecture=family(version).replace("-", " ").title())
    whole = Device(
        f"gpu-{index}", common | _texts(type="gpu", uuid=card_uuid), _memory(blueprint.memory_mib)
    )

    def instance(card: Card, profile: Profile, start: int) -> Device:
        number = profile.id if profile.id is not None else card.profiles.index(profile)
        spelling = profile.name.replace(".", "").replace("+", "-")
        memory_mib = given.mig.instance_memory_mib.get(profile.name) if given.mig else None
        device = Device(
            f"gpu-{index}-mig-{spelling}-{number}-{start}",
            common | _texts(type="mig", parentUUID=card_uuid, profile=profile.name),
            _memory(memory_mib),
        )
        covered = range(start, start + profile.size)
        if blueprint.strategy == "dynamic":
            read = read_profile_name(profile.name)
            counters = _counters(covered, has_media=bool(read and read.has_media_engines))
            device.consumes_counters = [Consumption(f"gpu-{index}-counter-set", counters)]
        else:
            device.attributes |= _texts(uuid=f"MIG-{made_up_uuid(node, index, start)}")
            device.capacity |= {f"memorySlice{number}": _ONE for number in covered}
        return device

    if card and blueprint.strategy == "dynamic":
        devices = [instance(card, each, start) for each in card.profiles for start in each.starts]
        if float(card.compute_capability) >= _FIRST_WITH_LIVE_MIG_SWITCH:
            counters = _counters(range(card.memory_slices), has_media=True)
            whole.consumes_counters = [Consumption(f"gpu-{index}-counter-set", counters)]
            devices.insert(0, whole)
    elif card and layout is not None:
        profiles = {profile.name: profile for profile in card.profiles}
        devices = [instance(card, profiles[each.profile], each.start) for each in layout]
    else:
        devices = [whole]
    for device in devices if given.sharing == "consumable-capacity" else ():
        _share(device, str(given.replicas))
    return devices


def _driver_spelling(product: str | None) -> str | None:
    """The driver has spaces where a label has hyphens, but for names like A100-SXM4-40GB."""
    return product and re.sub(r"-(?!SXM4|PCIE)(?<!SXM4-)(?<!PCIE-)(?<!Max-)", " ", product)


def _share(device: Device, shares: str) -> None:
    device.allow_multiple_allocations = True
    device.capacity["shares"] = Capacity(shares, RequestPolicy("1", (), Range("1", shares, "1")))
    if memory := device.capacity.get("memory"):
        policy = RequestPolicy("0", (), Range("0", memory.value, "1Mi"))
        device.capacity["memory"] = Capacity(memory.value, policy)
