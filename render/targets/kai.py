"""Queues and Topologies for KAI Scheduler."""

from collections import Counter
from fractions import Fraction

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.recipe import Needs
from ghostgpu.render.targets import Output, Target, distinct_manifests, summed, topologies
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model.objects import Manifest, manifest
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.hardware.profiles import is_plain, read_profile_name
from ghostgpu.transform.hardware.tables import is_accelerator_resource
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.twin.building import Twin

_PARENT = "ghostgpu"
_UNLIMITED = -1


def render(twin: Twin, options: RenderOptions) -> Output:
    devices = {
        node: sum("gpu" in piece.driver for piece, _ in found)
        for node, found in twin.cluster.local_devices().items()
    }
    fleet: Counter[str] = Counter()
    leaves, findings = [], []
    for pool, nodes in twin.pools:
        allocatable = summed(node.allocatable for node in nodes)
        advertised = int(sum(_gpu_cost(name) * count for name, count in allocatable.items()))
        published = sum(devices.get(node.name, 0) for node in nodes)
        # Under dynamic MIG most devices overlap, so the cards are the honest quota.
        offered = pool.gpus_per_node * len(nodes) if pool.is_dynamic_mig else published
        quota = {
            "gpu": advertised or offered,
            "cpu": int(allocatable.get("cpu", 0) * 1000),
            "memory": int(allocatable.get("memory", 0) / 10**6),
        }
        fleet.update(quota)
        leaves.append(_queue(pool.name, quota, parentQueue=_PARENT))
        findings += _miscounts(pool, len(nodes), allocatable, advertised, published)
    pools = {pool.name: nodes for pool, nodes in twin.pools}
    by_pool = topologies("kai.scheduler/v1alpha1", pools)
    made = distinct_manifests(by_pool.values())
    if len(made) > 1:
        served = some([f"{pool}: {each['metadata']['name']}" for pool, each in by_pool.items()], 8)
        message = (
            "KAI overlooks a node that lacks a level of the Topology, so a workload must name "
            f"that of its pool: {served}."
        )
        findings.append(note("kai-topologies", message))
    if {"nvidia", "amd"} <= {pool.vendor for pool, _ in twin.pools}:
        message = (
            "KAI adds NVIDIA's and AMD's cards into one figure, and may bind a pod to a node of "
            "the other vendor. Give each workload a node selector."
        )
        findings.append(warning("kai-mixed-vendors", message))
    needs = Needs(steps=["# Install KAI Scheduler v0.17, or run its programs against the cluster."])
    return Output([_queue(_PARENT, fleet), *leaves, *made], findings, needs=needs)


def _gpu_cost(resource: str) -> int:
    profile = resource.removeprefix("nvidia.com/mig-")
    if is_plain(profile) and (read := read_profile_name(profile)):
        return read.compute
    return int(resource in ("nvidia.com/gpu", "amd.com/gpu"))


def _queue(name: str, quota: dict[str, int], **more: str) -> Manifest:
    # Whatever is unset is 0, which would be a hard cap of nothing.
    resources = {
        resource: {"quota": value, "limit": _UNLIMITED, "overQuotaWeight": 1}
        for resource, value in quota.items()
    }
    return manifest("scheduling.run.ai/v2", "Queue", name, spec={**more, "resources": resources})


def _miscounts(
    pool: Pool, nodes: int, allocatable: dict[str, Fraction], advertised: int, published: int
) -> list[Finding]:
    findings = []
    if published and (advertised or pool.is_dynamic_mig):
        message = (
            "KAI adds every DRA device to the advertised GPUs, so it counts these cards twice or "
            "more. The quota counts them once; offer each card one way only."
        )
        findings.append(warning("kai-double-count", message, pool.name, nodes))
    uncounted = [
        name
        for name, count in sorted(allocatable.items())
        if count and not _gpu_cost(name) and is_accelerator_resource(name)
    ]
    if uncounted:
        message = f"KAI does not count {', '.join(uncounted)} as GPUs, so no quota covers them."
        findings.append(warning("kai-uncounted", message, pool.name, nodes))
    if pool.mig and pool.mig.strategy == "mixed" and allocatable.get("nvidia.com/gpu"):
        message = (
            "On a node with mixed MIG, KAI refuses pods that ask for the whole cards. "
            "Put whole cards on nodes of their own."
        )
        findings.append(warning("kai-whole-cards-refused", message, pool.name, nodes))
    return findings


TARGET = Target(render)
