"""Nodes, slices and classes that one `kubectl apply` loads into a bare kwok cluster."""

from collections.abc import Iterator

from msgspec.structs import replace

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.packing import Packer
from ghostgpu.render.releases import choose_release, create_command
from ghostgpu.render.targets import Output, Target
from ghostgpu.render.yaml_writer import YamlWriter
from ghostgpu.snapshot.findings import note
from ghostgpu.transform.cluster.manifests import (
    DRA_API_VERSION,
    Manifest,
    class_manifest,
    manifest,
    node_manifest,
)
from ghostgpu.transform.cluster.marks import ADDED, OCCUPANCY, POOL_LABEL, STOCK, marked
from ghostgpu.transform.cluster.objects import Cluster, DeviceClass, Node
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.synthesis.description import CONFIG_MAP_KEY
from ghostgpu.transform.synthesis.from_pool import describe
from ghostgpu.transform.twin.building import Twin
from ghostgpu.transform.twin.occupancy import withhold_used

_OCCUPANT = "ghostgpu-occupied"
_HIGHEST_USER_PRIORITY = 1_000_000_000


def render(twin: Twin, options: RenderOptions) -> Output:
    descriptions = [_config_map(pool, nodes) for pool, nodes in twin.pools]
    release = choose_release(options.kube_version, twin.cluster)
    if not options.nodes:
        return Output(descriptions)
    cluster = withhold_used(twin.cluster) if options.occupied else twin.cluster
    packer = Packer(release)
    slices = [piece for each in cluster.slice_pools().values() for piece in packer.pack(each)]
    cluster = replace(cluster, slices=slices)
    findings = packer.findings()
    if options.occupied and twin.cluster.device_usage:
        message = (
            "Allocated DRA devices are left out of their slices, so a claim for all of a node's "
            "devices can succeed here and fail in the source. Ask for an exact count instead."
        )
        findings.append(note("devices-withheld", message))

    def documents() -> Iterator[Manifest]:
        yield from descriptions
        yield from _classes(cluster)
        yield from _slices(cluster)
        yield from _nodes(twin, cluster, options)

    return Output(
        documents(), findings, [f"Create the cluster with: {create_command(cluster, release)}"]
    )


def kwok_node(node: Node, pool: str, options: RenderOptions) -> Manifest:
    return node_manifest(
        marked(node, pool, kwok_taint=options.kwok_taint, is_occupied=options.occupied)
    )


def stock_class(name: str, driver: str, attributes: dict[str, str | int]) -> Manifest:
    tests = [f"device.driver == '{driver}'"]
    tests += [
        f"device.attributes['{driver}'].{key} == {value!r}" for key, value in attributes.items()
    ]
    return class_manifest(DeviceClass(name, [" && ".join(tests)]), annotations={ADDED: STOCK})


def _config_map(pool: Pool, nodes: list[Node]) -> Manifest:
    data = {CONFIG_MAP_KEY: YamlWriter().write(describe(pool, nodes))}
    return manifest(
        "v1", "ConfigMap", f"ghostgpu-{pool.name}", labels={POOL_LABEL: pool.name}, data=data
    )


def _classes(cluster: Cluster) -> Iterator[Manifest]:
    yield from map(class_manifest, cluster.classes)
    # A stock class in place of one that was dropped would select other devices.
    if cluster.classes or any(gap.code == "class-dropped" for gap in cluster.metadata.gaps):
        return
    for driver in sorted({piece.driver for piece in cluster.slices}):
        known = [row for row in tables.table("vendors")["classes"] if row["driver"] == driver]
        for row in known or [{"name": driver.lower(), "driver": driver, "attributes": {}}]:
            yield stock_class(**row)


def _slices(cluster: Cluster) -> Iterator[Manifest]:
    for (driver, slice_pool), slices in cluster.slice_pools().items():
        # Devices are tried in the order of their slices' names.
        width = len(str(len(slices) - 1))
        for index, piece in enumerate(slices):
            name = f"{slice_pool}-{driver.lower()}-{index:0{width}}"
            yield manifest(DRA_API_VERSION, "ResourceSlice", name, spec=piece)


def _nodes(twin: Twin, cluster: Cluster, options: RenderOptions) -> Iterator[Manifest]:
    requests = {used.node: used.requests for used in cluster.node_usage if options.occupied}
    if requests:
        yield manifest("v1", "Namespace", _OCCUPANT)
        # Admission wants a service account, and the default one arrives some time later.
        yield manifest("v1", "ServiceAccount", _OCCUPANT, namespace=_OCCUPANT)
        yield manifest(
            "scheduling.k8s.io/v1", "PriorityClass", _OCCUPANT, value=_HIGHEST_USER_PRIORITY
        )
    pool_of = {node.name: pool.name for pool, nodes in twin.pools for node in nodes}
    for node in cluster.nodes:
        # The pod goes just before its node: the scheduler never sees the node empty, and the pod
        # is never without a node for long enough to be collected.
        if node.name in requests:
            yield _placeholder(node.name, requests[node.name])
        yield kwok_node(node, pool_of[node.name], options)


def _placeholder(node: str, used: dict[str, str]) -> Manifest:
    requests = {"cpu": "0"} | {name: text for name, text in used.items() if name != "pods"}
    limits = {name: text for name, text in requests.items() if "/" in name or "hugepages" in name}
    container = {
        "name": "placeholder",
        "image": "placeholder",
        "resources": {"requests": requests, "limits": limits},
    }
    spec = {
        "nodeName": node,
        "priorityClassName": _OCCUPANT,
        "serviceAccountName": _OCCUPANT,
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
    }
    return manifest(
        "v1", "Pod", node, namespace=_OCCUPANT, annotations={ADDED: OCCUPANCY}, spec=spec
    )


TARGET = Target(render, prints_nodes=True, can_fill_nodes=True)
