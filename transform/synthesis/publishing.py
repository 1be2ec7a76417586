"""A snapshot of a fleet that does not exist."""

import difflib
import re
from collections import Counter

from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.cluster.objects import CLIQUE, HOSTNAME, INSTANCE_TYPE, ZONE, Cluster, Node
from ghostgpu.transform.cluster.reading import as_snapshot
from ghostgpu.transform.cluster.sizes import check_size
from ghostgpu.transform.collector import paused_gc
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.synthesis import device_plugin, dra_driver
from ghostgpu.transform.synthesis.blueprint import Blueprint, plan
from ghostgpu.transform.synthesis.from_file import read_descriptions


def synth(source: Source) -> Snapshot:
    """What the real stack would publish for the fleet that a YAML file describes."""
    return synthesise(source)[0]


def synthesise(source: Source) -> tuple[Snapshot, list[Finding]]:
    blueprints = list(map(plan, read_descriptions(source)))
    [(name, uses)] = Counter(_node_prefix(blueprint) for blueprint in blueprints).most_common(1)
    if uses > 1:
        raise GhostgpuError(f'{uses} pools are named "{name}".', "Give each its own `name`.")
    _check_size(blueprints)
    cluster = Cluster()
    with paused_gc():
        for blueprint in blueprints:
            _add_pool(cluster, blueprint, blueprint.given.nodes or 1)
    return as_snapshot(cluster), [
        finding
        for blueprint in blueprints
        for check in (_unknown_figures, _contradictions, _assumed_spelling)
        if (finding := check(blueprint))
    ]


def _check_size(blueprints: list[Blueprint]) -> None:
    nodes = devices = labels = 0
    for blueprint in blueprints:
        sample, count = Cluster(), blueprint.given.nodes or 1
        _add_pool(sample, blueprint, 1)
        nodes += count
        devices += count * sum(len(piece.devices) for piece in sample.slices)
        labels += count * len(sample.nodes[0].labels)
    check_size("the description", nodes=nodes, devices=devices, labels=labels)


def _node_prefix(blueprint: Blueprint) -> str:
    return re.sub(r"[^a-z0-9]+", "-", blueprint.given.name.lower())[:55].strip("-") or "pool"


def _add_pool(cluster: Cluster, blueprint: Blueprint, nodes: int) -> None:
    given = blueprint.given
    labels: dict[str, str] = {}
    capacity: dict[str, str] = {}
    if blueprint.layouts and given.driver != "dra":
        labels, capacity = device_plugin.publish(blueprint)
    elif blueprint.layouts and blueprint.vendor == "nvidia":
        # In its DRA mode the GPU Operator runs neither the labeller nor the plugin.
        labels = {"nvidia.com/gpu.present": "true"}
    labels |= {"kubernetes.io/arch": blueprint.architecture, "kubernetes.io/os": "linux"}
    if given.instance_type:
        labels[INSTANCE_TYPE] = given.instance_type
    capacity = blueprint.resources | capacity
    info = {"architecture": blueprint.architecture, "operatingSystem": "linux"}

    for index in range(nodes):
        name = f"{_node_prefix(blueprint)}-{index:06}"
        place = {HOSTNAME: name}
        domain = index // (given.nvlink_domain_size or 1)
        if given.nvlink_domain_size:
            place[CLIQUE] = f"{dra_driver.made_up_uuid(given.name, 'clique', domain)}.0"
        if given.zones:
            place[ZONE] = str(given.zones[domain % len(given.zones)])
        cluster.nodes.append(
            Node(
                name,
                labels | place | blueprint.labels,
                taints=blueprint.taints,
                capacity=capacity,
                allocatable=capacity,
                info=info,
            )
        )
        if blueprint.layouts and given.driver != "device-plugin":
            cluster.slices += dra_driver.slices(blueprint, name)


def _unknown_figures(blueprint: Blueprint) -> Finding | None:
    given = blueprint.given
    figures = {"`card`": blueprint.product, "`memory_mib`": blueprint.memory_mib}
    if blueprint.vendor == "nvidia":
        figures["`compute_capability`"] = blueprint.compute_capability
    if blueprint.strategy == "single" and any(blueprint.layouts) and given.mig:
        figures["`mig.instance_memory_mib`"] = len(given.mig.instance_memory_mib)
    missing = [key for key, value in figures.items() if not value]
    if not missing or not blueprint.layouts:
        return None
    near = [] if blueprint.card else difflib.get_close_matches(str(given.card), tables.cards(), 1)
    message = f"The tables lack {', '.join(missing)}, so it is left out. Give it in the description"
    return note(
        "figure-unknown",
        f"{message}{''.join(f', or use card {each}' for each in near)}.",
        given.name,
    )


def _contradictions(blueprint: Blueprint) -> Finding | None:
    """Most often a `card` was edited, and the figures beside it were not."""
    given, card = blueprint.given, blueprint.card
    if card is None:
        return None
    listed_mib = card.memory_mib[0] if card.memory_mib else None
    differs = {
        "`memory_mib`": given.memory_mib
        and listed_mib
        and abs(given.memory_mib / listed_mib - 1) > 0.1,
        "`compute_capability`": given.compute_capability not in (None, card.compute_capability),
    }
    if keys := [key for key, is_different in differs.items() if is_different]:
        message = (
            f"{card.id} has another {' and '.join(keys)}. Yours is used; delete it if unmeant."
        )
        return warning("figure-contradicts-card", message, given.name)
    return None


def _assumed_spelling(blueprint: Blueprint) -> Finding | None:
    card = blueprint.card
    if blueprint.given.card or card is None or len(card.products) == 1:
        return None
    message = (
        f"The instance type does not say which variant of {card.id} it has, so the product is "
        f"{blueprint.product}. Give `card` for another."
    )
    return note("product-assumed", message, blueprint.given.name)
