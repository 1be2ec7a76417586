"""A flavor per pool, and queues that hold the fleet's real quota, for Kueue."""

from fractions import Fraction

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.targets import Output, Target, lasting_taints, summed, topology_levels
from ghostgpu.snapshot.findings import Finding, warning
from ghostgpu.snapshot.quantity import format_quantity
from ghostgpu.transform.cluster.manifests import Manifest, filled, manifest
from ghostgpu.transform.cluster.marks import KWOK_TAINT, POOL_LABEL
from ghostgpu.transform.cluster.objects import INSTANCE_TYPE, Node
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.twin.building import Twin

_API_VERSION = "kueue.x-k8s.io/v1beta2"
# A pod's selector steers the choice of flavor only through labels that the flavor declares.
_STEERING_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    INSTANCE_TYPE,
    "kubernetes.io/arch",
)
_MOST_TAINTS = 8
_MOST_LEVELS = 16
_MOST_IN_GROUP = 64
_MOST_QUOTAS = 512

_Quotas = dict[str, dict[str, Fraction]]


def render(twin: Twin, options: RenderOptions) -> Output:
    findings: list[Finding] = []
    # Kueue overlooks a node that lacks any level, so each set of levels gets a Topology.
    levels = {pool.name: topology_levels(nodes)[-_MOST_LEVELS:] for pool, nodes in twin.pools}
    distinct = sorted(set(levels.values()), key=lambda each: (-len(each), each))
    names = {each: _numbered(index) for index, each in enumerate(distinct)}
    documents = [
        manifest(_API_VERSION, "Topology", name, spec={"levels": [{"nodeLabel": k} for k in each]})
        for each, name in names.items()
    ]
    for pool, nodes in twin.pools:
        documents.append(_flavor(pool, nodes, names[levels[pool.name]], options))
        if pool.dra:
            message = (
                "Quota for DRA claims is set by deviceClassMappings in Kueue's configuration, "
                "not by these objects. Map the classes there, then add their quota."
            )
            findings.append(warning("kueue-dra-quota", message, pool.name, len(nodes)))
    queues = _split({pool.name: _quota(pool, nodes, findings) for pool, nodes in twin.pools})
    if len(queues) > 1:
        message = (
            f"The pools pass Kueue's limits for one ClusterQueue, so there are {len(queues)}. "
            "Submit a Job to the LocalQueue whose ClusterQueue has its flavor."
        )
        findings.append(warning("kueue-split", message))
    for index, quotas in enumerate(queues):
        documents += _queues(_numbered(index), quotas)
    return Output(documents, findings)


def _numbered(index: int) -> str:
    return f"ghostgpu-{index + 1}" if index else "ghostgpu"


def _flavor(pool: Pool, nodes: list[Node], topology: str, options: RenderOptions) -> Manifest:
    labels = {POOL_LABEL: pool.name}
    for key in _STEERING_LABELS:
        values = {node.labels.get(key) for node in nodes}
        if len(values) == 1 and (value := values.pop()):
            labels[key] = value
    toleration = {"key": KWOK_TAINT.key, "operator": "Exists", "effect": KWOK_TAINT.effect}
    spec = filled(
        nodeLabels=labels,
        nodeTaints=lasting_taints(nodes)[:_MOST_TAINTS],
        tolerations=[toleration] if options.kwok_taint else [],
        topologyName=topology,
    )
    return manifest(_API_VERSION, "ResourceFlavor", pool.name, spec=spec)


def _quota(pool: Pool, nodes: list[Node], findings: list[Finding]) -> dict[str, Fraction]:
    offered = [
        pair for pair in sorted(summed(node.allocatable for node in nodes).items()) if pair[1]
    ]
    if len(offered) > _MOST_IN_GROUP:
        message = f"Kueue covers at most {_MOST_IN_GROUP} resources, so the rest get no quota."
        findings.append(warning("kueue-resources-left-out", message, pool.name, len(nodes)))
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
