"""A flavor per pool, and queues that hold the fleet's real quota, for Kueue."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from ghostgpu.render.devices import class_manifests
from ghostgpu.render.options import RenderOptions
from ghostgpu.render.recipe import Needs
from ghostgpu.render.targets import (
    Output,
    Target,
    distinct_manifests,
    lasting_taints,
    numbered,
    summed,
    topologies,
)
from ghostgpu.snapshot.findings import Finding, warning
from ghostgpu.snapshot.model.objects import Manifest, filled, manifest
from ghostgpu.snapshot.quantity import amount, format_quantity
from ghostgpu.transform.cluster.marks import KWOK_TAINT, POOL_LABEL
from ghostgpu.transform.cluster.objects import (
    CLIQUE,
    INSTANCE_TYPE,
    Attribute,
    Cluster,
    Device,
    Node,
)
from ghostgpu.transform.twin.building import Twin

_API_VERSION = "kueue.x-k8s.io/v1beta2"
_QUEUE = "ghostgpu"
# A pod's selector steers the choice of flavor only through labels that the flavor declares.
_STEERING_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    INSTANCE_TYPE,
    "kubernetes.io/arch",
)
_MOST_TAINTS = 8
_MOST_IN_GROUP = 64
_MOST_QUOTAS = 512

_Quotas = dict[str, dict[str, Fraction]]


@dataclass
class _Flavor:
    name: str
    pool: str
    nodes: list[Node]
    labels: dict[str, str] = field(default_factory=dict)
    devices: dict[str, Fraction] = field(default_factory=dict)
    topology: str | None = None


def render(twin: Twin, options: RenderOptions) -> Output:
    # Kueue's topology knows nothing of devices, and would pin a claim's pods to one node. A queue
    # that mixes flavors with and without one gives the former only to pods that ask for a level.
    placed = {pool.name: nodes for pool, nodes in twin.pools if pool.device_plugin or not pool.dra}
    by_pool = topologies(_API_VERSION, placed)
    plain = [
        _Flavor(pool, pool, nodes, topology=by_pool[pool]["metadata"]["name"])
        for pool, nodes in placed.items()
    ]
    claimed = list(_dra_flavors(twin))

    findings: list[Finding] = []
    documents = distinct_manifests(by_pool.values())
    documents += (_manifest(flavor, options) for flavor in plain + claimed)
    dra_queue = f"{_QUEUE}-dra" if plain else _QUEUE
    for stem, flavors in ((_QUEUE, plain), (dra_queue, claimed)):
        queues = _split({each.name: _quota(each, findings) for each in flavors}) if flavors else []
        for index, quotas in enumerate(queues):
            documents += _queues(numbered(stem, index), quotas)
        if len(queues) > 1:
            message = (
                "The pools pass Kueue's limits for one ClusterQueue, so there are several. "
                "Submit a Job to the LocalQueue whose ClusterQueue has its flavor."
            )
            findings.append(warning("kueue-split", message))

    steps = ["# Install Kueue v0.19, or run it against the cluster."]
    config = {"resources": _class_mappings(twin.cluster)} if claimed else {}
    if claimed:
        steps.append(f"# Its configuration needs: resources: {json.dumps(config['resources'])}")
        message = (
            f"Jobs with claims go to the LocalQueue {dra_queue}, whose quota counts devices by "
            "the deviceClassMappings that `render` prints and `up` sets. Such a Job stays within "
            "one NVLink domain, and must not ask for a topology level."
        )
        pools = ((pool.name, len(nodes)) for pool, nodes in twin.pools if pool.dra)
        findings += (warning("kueue-dra-quota", message, *each) for each in pools)
    return Output(documents, findings, needs=Needs(steps=steps), config=config)


def _dra_flavors(twin: Twin) -> Iterator[_Flavor]:
    """A Job's pods all get one flavor, so one for each clique keeps a gang within a clique."""
    local = twin.cluster.local_devices()
    for pool, nodes in twin.pools:
        by_clique: dict[str | None, list[Node]] = defaultdict(list)
        has_cliques = all(CLIQUE in node.labels for node in nodes)
        for node in nodes if pool.dra else ():
            by_clique[node.labels[CLIQUE] if has_cliques else None].append(node)
        stem = f"{pool.name}-dra" if pool.device_plugin else pool.name
        for index, (clique, members) in enumerate(by_clique.items()):
            devices: dict[str, Fraction] = defaultdict(Fraction)
            for piece, device in (found for node in members for found in local.get(node.name, ())):
                devices[_counted_as(piece.driver)] += _claims_served(device)
            name = f"{stem}-clique-{index + 1}" if len(by_clique) > 1 else stem
            yield _Flavor(name, pool.name, members, filled(**{CLIQUE: clique}), devices)


def _counted_as(driver: str) -> str:
    return f"{driver.lower()}/devices"


def _claims_served(device: Device) -> Fraction:
    is_second_view = device.attributes.get("type") == Attribute("vfio")
    if is_second_view or any(taint.effect != "None" for taint in device.taints):
        return Fraction(0)
    return amount(device.capacity["shares"].value) if "shares" in device.capacity else Fraction(1)


def _class_mappings(cluster: Cluster) -> dict[str, object]:
    """Each class counts towards the first driver that its selectors name."""
    drivers, classes = sorted({piece.driver for piece in cluster.slices}), defaultdict(list)
    for each in class_manifests(cluster):
        named = [d for d in drivers if re.search(f"['\"]{re.escape(d)}['\"]", str(each["spec"]))]
        for driver in named[:1]:
            classes[_counted_as(driver)].append(each["metadata"]["name"])
    mappings = [{"name": name, "deviceClassNames": names} for name, names in classes.items()]
    return {"deviceClassMappings": mappings}


def _manifest(flavor: _Flavor, options: RenderOptions) -> Manifest:
    labels = {POOL_LABEL: flavor.pool} | flavor.labels
    for key in _STEERING_LABELS:
        values = {node.labels.get(key) for node in flavor.nodes}
        if len(values) == 1 and (value := values.pop()):
            labels[key] = value
    toleration = {"key": KWOK_TAINT.key, "operator": "Exists", "effect": KWOK_TAINT.effect}
    spec = filled(
        nodeLabels=labels,
        nodeTaints=lasting_taints(flavor.nodes)[:_MOST_TAINTS],
        tolerations=[toleration] if options.kwok_taint else [],
        topologyName=flavor.topology,
    )
    return manifest(_API_VERSION, "ResourceFlavor", flavor.name, spec=spec)


def _quota(flavor: _Flavor, findings: list[Finding]) -> dict[str, Fraction]:
    totals = summed(node.allocatable for node in flavor.nodes) | flavor.devices
    offered = [pair for pair in sorted(totals.items()) if pair[1]]
    if len(offered) > _MOST_IN_GROUP:
        message = f"Kueue covers at most {_MOST_IN_GROUP} resources, so the rest get no quota."
        findings.append(
            warning("kueue-resources-left-out", message, flavor.pool, len(flavor.nodes))
        )
    return dict(offered[:_MOST_IN_GROUP])


def _covered(quotas: _Quotas) -> list[str]:
    return sorted({resource for quota in quotas.values() for resource in quota})


def _split(quotas: _Quotas) -> list[_Quotas]:
    queues: list[_Quotas] = [{}]
    for pool, quota in quotas.items():
        grown = queues[-1] | {pool: quota}
        resources = len(_covered(grown))
        if max(len(grown), resources) <= _MOST_IN_GROUP and len(grown) * resources <= _MOST_QUOTAS:
            queues[-1] = grown
        else:
            queues.append({pool: quota})
    return queues


def _queues(name: str, quotas: _Quotas) -> list[Manifest]:
    # Every flavor lists every resource, in one order; a workload that asks for an uncovered one
    # is never admitted.
    covered = _covered(quotas) or ["pods"]
    flavors = [
        {
            "name": pool,
            "resources": [
                {"name": each, "nominalQuota": format_quantity(quota.get(each, Fraction(0)))}
                for each in covered
            ],
        }
        for pool, quota in quotas.items()
    ]
    group = {"coveredResources": covered, "flavors": flavors}
    return [
        manifest(
            _API_VERSION,
            "ClusterQueue",
            name,
            spec={"namespaceSelector": {}, "resourceGroups": [group]},
        ),
        manifest(
            _API_VERSION, "LocalQueue", name, namespace="default", spec={"clusterQueue": name}
        ),
    ]


TARGET = Target(render)
