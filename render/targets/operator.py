"""GPUModels and GPUPools for the Go ghostgpu operator, with the bare Nodes that they select."""

import re
from collections import Counter
from itertools import chain
from typing import Any

from msgspec.structs import replace

from ghostgpu.render.devices import stock_class
from ghostgpu.render.options import RenderOptions
from ghostgpu.render.recipe import Needs
from ghostgpu.render.releases import Release, choose_release, obtainable
from ghostgpu.render.targets import Output, Target
from ghostgpu.render.targets.kwok import kwok_node
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model.objects import Manifest, filled, manifest
from ghostgpu.transform.cluster.gates import PARTITIONS
from ghostgpu.transform.cluster.marks import POOL_LABEL
from ghostgpu.transform.cluster.objects import LABEL_LENGTH, Node
from ghostgpu.transform.hardware.profiles import (
    ProfileName,
    is_plain,
    read_profile_name,
    resource_suffix,
)
from ghostgpu.transform.hardware.tables import cards
from ghostgpu.transform.inference.pools import Mig, Pool
from ghostgpu.transform.twin.building import Twin

_API_VERSION = "ghostgpu.dev/v1alpha1"
_DRIVER = "gpu.ghostgpu.dev"
_RESOURCES = re.compile(r"nvidia\.com/(gpu(\.shared)?|mig-.*)")
_LABELS = re.compile(r"nvidia\.com/gpu\.(present|count|product|memory|compute\.(major|minor))")
_COUNTERS_SINCE = 35
_MOST_GPUS = 128
_MOST_SLICES = 8


def render(twin: Twin, options: RenderOptions) -> Output:
    findings: list[Finding] = []
    documents: list[Manifest] = []
    served = []
    for pool, nodes in twin.pools:
        if objects := _Translation(pool, nodes, findings).objects():
            documents += objects
        if objects or not pool.gpus_per_node:
            served.append((pool, nodes))
    if not options.nodes:
        return Output(documents, findings)
    release = choose_release(options.kube_version, twin.cluster)
    has_counters = any(pool.dra and pool.mig for pool, _ in served)
    if has_counters and release.minor < _COUNTERS_SINCE:
        release = obtainable(Release(_COUNTERS_SINCE))
        message = (
            f"The operator's MIG slices need 1.{_COUNTERS_SINCE}, so the recipe names {release}."
        )
        findings.append(note("operator-release", message))
    gates = [PARTITIONS] if has_counters and PARTITIONS.needs_setting(release.minor) else []
    needs = Needs(release, gates, steps=["# Install the ghostgpu operator v0.1, with its CRDs."])
    if any(pool.dra for pool, _ in served):
        documents.append(stock_class(_DRIVER, _DRIVER, {}))
    bare = (kwok_node(_bare(node), pool.name, options) for pool, nodes in served for node in nodes)
    return Output(chain(documents, bare), findings, needs=needs)


def _bare(node: Node) -> Node:
    """Less what the operator publishes itself."""

    def without_gpus(fields: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in fields.items() if not _RESOURCES.fullmatch(name)}

    return replace(
        node,
        labels={k: v for k, v in node.labels.items() if not _LABELS.fullmatch(k)},
        annotations={},
        declared_features=[],
        capacity=without_gpus(node.capacity),
        allocatable=without_gpus(node.allocatable),
    )


class _Translation:
    def __init__(self, pool: Pool, nodes: list[Node], findings: list[Finding]) -> None:
        self._pool = pool
        self._nodes = nodes
        self._findings = findings
        self._lost: list[str] = []

    def _report(self, finding: Finding) -> None:
        self._findings.append(replace(finding, pool=self._pool.name, nodes=len(self._nodes)))

    def objects(self) -> list[Manifest]:
        pool = self._pool
        if not pool.gpus_per_node:
            return []
        model: dict[str, Any] = {
            "vendor": "nvidia",
            "productName": pool.product,
            "memory": pool.memory_mib and f"{pool.memory_mib}Mi",
            "computeCapability": pool.compute_capability,
        }
        spec: dict[str, Any] = {
            "modelRef": pool.name,
            "nodeSelector": {POOL_LABEL: pool.name},
            "gpusPerNode": pool.gpus_per_node,
            "sharingMode": "none",
            "advertise": {"dra": pool.dra, "extendedResource": pool.device_plugin or not pool.dra},
        }
        if pool.mig:
            self._add_mig(pool.mig, model, spec)
        if pool.vendor != "nvidia" or not all(model.values()) or spec["gpusPerNode"] > _MOST_GPUS:
            message = (
                f"The operator needs at most {_MOST_GPUS} NVIDIA cards of known product, memory "
                "and compute capability, so this pool is left out. Use --target kwok for it."
            )
            self._report(warning("pool-left-out", message))
            return []
        spec |= filled(topology=self._topology(spec["gpusPerNode"]))
        self._report_losses()
        return [
            manifest(_API_VERSION, "GPUModel", pool.name, spec=model),
            manifest(_API_VERSION, "GPUPool", pool.name, spec=spec),
        ]

    def _topology(self, cards: int) -> dict[str, Any]:
        """The operator has one size for both NVLink domains and NUMA nodes."""
        pool = self._pool
        size = max(pool.nvlink_groups, default=max(pool.nvlink_domains, default=0) * cards)
        per_numa = set(pool.numa.values())
        if not size and len(per_numa) == 1 and len(pool.numa) > 1:
            size = min(per_numa)
            self._lost.append("NUMA nodes without NVLink domains of the same size")
        is_aligned = per_numa == {min(size or cards, cards)}
        if pool.numa and not is_aligned:
            self._lost.append("NUMA nodes that are uneven or differ from its NVLink domains")
        return filled(nvlinkDomainSize=size, numaAware=is_aligned)

    def _report_losses(self) -> None:
        if self._pool.sharing != "none":
            self._lost.append("sharing")
        if any(
            node.allocatable.get(name) != quantity
            for node in self._nodes
            for name, quantity in node.capacity.items()
            if name.startswith("nvidia.com/")
        ):
            self._lost.append("unhealthy devices")
        if self._lost:
            lost = ", ".join(dict.fromkeys(self._lost))
            message = f"The operator is not given {lost}. --target kwok keeps all."
            self._report(warning("not-expressible", message))

    def _add_mig(self, mig: Mig, model: dict[str, Any], spec: dict[str, Any]) -> None:
        if mig.strategy == "single" and (read := next(map(read_profile_name, mig.instances), None)):
            spec["gpusPerNode"] = sum(mig.instances.values())
            model["memory"] = f"{read.memory_gb}Gi"
            if product := self._pool.product:
                name = resource_suffix(f"{product}-MIG-{read.parent}")
                model["productName"] = name[:LABEL_LENGTH].rstrip(".-")
            message = "The operator has no single strategy, so each instance becomes a whole GPU."
            self._report(warning("mig-single", f"{message} --target kwok keeps it."))
            return
        layouts = [layout for layout in mig.cards or () if layout]
        if not layouts and mig.strategy != "dynamic":
            self._lost.append("a MIG layout that is empty or unknown (its cards are whole)")
            return
        spec["sharingMode"] = "mig"
        if layouts:
            [(commonest, _)] = Counter(tuple(layout.items()) for layout in layouts).most_common(1)
            if any(layout != dict(commonest) for layout in mig.cards or ()):
                message = "The operator cuts every card alike, so all get the commonest layout."
                self._report(warning("mig-nonuniform", f"{message} --target kwok keeps the mix."))
            partition = self._plain_profiles(dict(commonest))
            spec["migPartition"] = [
                {"profile": name.parent, "count": count} for name, count in partition.items()
            ]
        else:
            partition = dict.fromkeys(self._plain_profiles(self._card_profiles()), 0)
        if partition:
            model |= _profiles_and_budget(partition, self._pool.memory_mib or 0)

    def _card_profiles(self) -> dict[str, int]:
        card = cards().get(self._pool.card_id or "")
        return {p.name: 1 for p in card.profiles if is_plain(p.name)} if card else {}

    def _plain_profiles(self, layout: dict[str, int]) -> dict[ProfileName, int]:
        slices: Counter[ProfileName] = Counter()
        for profile, count in layout.items():
            if read := read_profile_name(profile):
                if not is_plain(profile):
                    self._lost.append("profile variants")
                slices[read.plain] += count * read.compute_share
        return {name: -(-count // name.compute) for name, count in slices.items()}


def _profiles_and_budget(partition: dict[ProfileName, int], memory_mib: int) -> dict[str, Any]:
    """Sizes in names are nominal: 7g.80gb is more than an H100 reports.

    The operator publishes nothing unless every profile and the partition fit the budget.
    """
    memory_gb = max(
        sum(name.memory_gb * count for name, count in partition.items()),
        *(name.memory_gb for name in partition),
    )
    slices = max(
        sum(name.compute * count for name, count in partition.items()),
        *(name.compute for name in partition),
    )
    return {
        "migProfiles": [
            {"name": name.parent, "memory": f"{name.memory_gb}Gi", "slices": name.compute}
            for name in partition
        ],
        "migBudget": {
            "memory": f"{max(memory_gb * 1024, memory_mib)}Mi",
            "slices": min(slices, _MOST_SLICES),
        },
    }


TARGET = Target(render, prints_nodes=True)
