"""Which pod holds which cards."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ghostgpu.snapshot.model.dra import ResourceClaim
from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.causes.gpu_requests import accelerator
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.workloads.owners import Owners
from ghostgpu.transform.workloads.shares import KAI, kai_request, systems

_Row = dict[str, Any]


def holder_rows(cluster: Cluster, owners: Owners) -> Iterator[_Row]:
    """A DRA device's unit is its driver."""
    numbers = cluster.node_numbers()
    devices: dict[tuple[str, str], Counter[str]] = {}
    for claim in cluster[ResourceClaim]:
        for pod_name in claim.reserved_for[:1]:
            held = devices.setdefault((claim.key[0], pod_name), Counter())
            held.update(each.driver for each in claim.allocated if not each.admin_access)
    for pod in cluster.pods:
        if (
            node := numbers.get(pod.node or pod.nominated_node)
        ) is None or pod.part == "reservation":
            continue
        units = {
            name: float(amount(n)) for name, n in pod.spec.requests.items() if accelerator(name)
        }
        units |= devices.get(pod.key, {}) if pod.claims else {}
        if share_request := pod.shares and kai_request(pod):
            memory = amount(cluster.nodes[node].labels.get("nvidia.com/gpu.memory"))
            share = (
                share_request.memory_mib / memory
                if share_request.memory_mib and memory
                else share_request.percent / 100
            )
            units[systems()[KAI].count] = round(share_request.cards * float(share), 2)
        for unit, count in units.items():
            yield {
                "node": node,
                "unit": unit,
                "units": count,
                "namespace": pod.namespace,
                "name": pod.name,
                "workload": owners.workload(pod),
                "family": owners.family(pod),
                "controller": pod.controller,
                "created": pod.created,
                "is_leaving": pod.is_terminating,
                "is_nominated": not pod.node,
            }
