"""Nodes, slices and classes that one `kubectl apply` loads into a bare kwok cluster."""

from collections.abc import Iterator

from ghostgpu.render.devices import class_manifests, slice_manifests
from ghostgpu.render.loads import choose_load
from ghostgpu.render.older import for_release
from ghostgpu.render.options import RenderOptions
from ghostgpu.render.packing import packed
from ghostgpu.render.recipe import Needs
from ghostgpu.render.releases import choose_release
from ghostgpu.render.targets import Output, Target
from ghostgpu.render.yaml_writer import YamlWriter
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model.objects import Manifest, manifest
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.cluster.gates import gates_to_set
from ghostgpu.transform.cluster.manifests import node_manifest
from ghostgpu.transform.cluster.marks import (
    OCCUPANCY,
    POOL_LABEL,
    WORKLOADS,
    is_under_pressure,
    marked,
)
from ghostgpu.transform.cluster.objects import Node
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.synthesis.description import CONFIG_MAP_KEY
from ghostgpu.transform.synthesis.from_pool import describe, varying_keys
from ghostgpu.transform.twin.building import Twin


def render(twin: Twin, options: RenderOptions) -> Output:
    descriptions = [_config_map(pool, nodes) for pool, nodes in twin.pools]
    release = choose_release(options.kube_version, twin.cluster)
    if not options.nodes:
        return Output(descriptions, list(_left_out_of_descriptions(twin)))
    expressible, lacking = for_release(twin.cluster, release.minor)
    load = choose_load(expressible, options)
    cluster, findings = packed(load.cluster, release)
    pool_of = {node.name: pool.name for pool, nodes in twin.pools for node in nodes}

    def documents() -> Iterator[Manifest]:
        yield from descriptions
        yield from class_manifests(cluster)
        late = []
        for piece in slice_manifests(cluster):
            if _needs_its_node(piece):
                late.append(piece)
            else:
                yield piece
        yield from load.first()
        for node in cluster.nodes:
            # Pods go just before their node: the scheduler never sees the node empty, and they
            # are never without a node for long enough to be collected.
            yield from load.on(node.name)
            made = kwok_node(node, pool_of[node.name], options)
            if twin.has_real_names:
                # A real Node's own cannot be changed, so the source's server refuses this one.
                made["spec"] = made.get("spec", {}) | {"providerID": f"kwok://{node.name}"}
            yield made
        yield from late
        yield from load.last()

    findings += [*lacking, *load.findings, *_kept_out_of_service(twin)]
    return Output(documents(), findings, needs=Needs(release, gates_to_set(cluster, release.minor)))


def _needs_its_node(piece: Manifest) -> bool:
    """Admission looks up the node of a device that costs CPU or memory."""
    return any(device.node_allocatable_resources for device in piece["spec"].devices)


def _left_out_of_descriptions(twin: Twin) -> Iterator[Finding]:
    for pool, nodes in twin.pools:
        if keys := varying_keys(nodes):
            message = (
                f"A description holds only what all of a pool's nodes share, so {some(keys)} "
                "are left out. Render the Nodes too, or split the pool by hand."
            )
            yield warning("description-partial", message, pool.name, len(nodes))


def _kept_out_of_service(twin: Twin) -> Iterator[Finding]:
    for pool, nodes in twin.pools:
        if down := sum(not node.ready for node in nodes):
            message = "kwok turns every node Ready, so a NotReady one is cordoned instead."
            yield note("node-not-ready", message, pool.name, down)
        if pressed := sum(is_under_pressure(node) for node in nodes):
            message = "The node controller lifts a pressure taint, so the node is cordoned too."
            yield note("taint-transient", message, pool.name, pressed)


def kwok_node(node: Node, pool: str, options: RenderOptions) -> Manifest:
    load = WORKLOADS if options.workloads else OCCUPANCY if options.occupied else None
    return node_manifest(marked(node, pool, kwok_taint=options.kwok_taint, load=load))


def _config_map(pool: Pool, nodes: list[Node]) -> Manifest:
    data = {CONFIG_MAP_KEY: YamlWriter().write(describe(pool, nodes))}
    return manifest(
        "v1", "ConfigMap", f"ghostgpu-{pool.name}", labels={POOL_LABEL: pool.name}, data=data
    )


TARGET = Target(render, prints_nodes=True, can_fill_nodes=True)
