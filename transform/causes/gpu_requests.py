"""Which accelerator a pod wants."""

import math
from functools import cache
from typing import NamedTuple

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.workloads.shares import kai_request, systems


class GpuRequest(NamedTuple):
    resource: str
    wanted: int
    vendor: str | None = None
    role: str | None = None


@cache
def accelerator(resource: str) -> GpuRequest | None:
    """A site's own resource may be one, unless its name says that it is for the network."""
    if known := tables.accelerator_resource(resource):
        return GpuRequest(resource, 0, known["vendor"], known["role"])
    is_public = resource in keep_list.rules("names.resources")
    if "/" not in resource or is_public or tables.is_companion_resource(resource):
        return None
    return GpuRequest(resource, 0)


def gpu_request(pod: Pod) -> GpuRequest | None:
    """A known resource goes before an unknown one, and a count of cards before a measure."""
    found = [
        known._replace(wanted=math.ceil(amount(quantity)))
        for name, quantity in pod.spec.requests.items()
        if (known := accelerator(name)) and amount(quantity)
    ]
    for system in () if any(each.vendor for each in found) else systems().values():
        is_asked = any(
            name in pod.spec.requests for name in (system.memory, system.percent, system.cores)
        )
        share_request = None if system.memory else pod.shares and kai_request(pod)
        if (is_asked or share_request) and (known := accelerator(system.count)):
            return known._replace(wanted=share_request.cards if share_request else 1)
    return min(found, key=lambda each: (not each.vendor, each.role == "meter"), default=None)


def wants_cards(pod: Pod) -> bool:
    return bool(pod.claims or gpu_request(pod))
