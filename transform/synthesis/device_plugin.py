"""The labels and capacity that a vendor's labeller and device plugin would publish."""

from collections import Counter

from ghostgpu.transform.cluster.objects import LABEL_LENGTH
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.hardware.profiles import (
    is_compute_instance,
    read_profile_name,
    resource_suffix,
)
from ghostgpu.transform.synthesis.blueprint import Blueprint

Published = tuple[dict[str, str], dict[str, str]]


def publish(blueprint: Blueprint) -> Published:
    labels, capacity = (_amd if blueprint.vendor == "amd" else _nvidia)(blueprint)
    # What is unknown is left out, and so is a product name too long for a label.
    texts = {key: str(value) for key, value in labels.items() if value is not None}
    return (
        {key: text for key, text in texts.items() if len(text) <= LABEL_LENGTH},
        {name: str(count) for name, count in capacity.items() if count},
    )


def family(compute_capability: str) -> str:
    rows = tables.table("vendors")["families"]
    names = [row["name"] for row in rows if row["since"] <= float(compute_capability)]
    return str(names[-1]) if names else "undefined"


def _amd(blueprint: Blueprint) -> tuple[dict[str, object], dict[str, int]]:
    devices = len(blueprint.layouts) * blueprint.parts_per_card
    memory_mib = blueprint.memory_mib
    properties = {
        "product-name": blueprint.product,
        "vram": memory_mib and f"{round(memory_mib / blueprint.parts_per_card / 1024)}G",
    }
    labels: dict[str, object] = {
        "feature.node.kubernetes.io/amd-gpu": "true",
        "amd.com/gpu.compute-memory-partition": blueprint.given.partition_mode,
    }
    for name, value in properties.items():
        if value:
            labels[f"amd.com/gpu.{name}"] = labels[f"beta.amd.com/gpu.{name}"] = value
            if len(counted := f"gpu.{name}.{value}") <= LABEL_LENGTH:
                labels[f"beta.amd.com/{counted}"] = devices
    return labels, {"amd.com/gpu": devices}


def _nvidia(blueprint: Blueprint) -> tuple[dict[str, object], dict[str, int]]:
    given, card, layouts = blueprint.given, blueprint.card, blueprint.layouts
    instances = Counter(each.profile for layout in layouts for each in layout or ())
    whole = layouts.count(None)
    labels: dict[str, object] = {
        "gpu.present": "true",
        "mig.capable": card and str(bool(card.profiles)).lower(),
        "mps.capable": str(given.sharing == "mps").lower(),
        "mig.strategy": None if blueprint.strategy == "none" else blueprint.strategy,
    }
    if version := blueprint.compute_capability:
        labels["gpu.compute.major"], labels["gpu.compute.minor"] = version.split(".")
        labels["gpu.family"] = family(version)
    if stock := _stock_layout(blueprint, instances):
        labels |= {"mig.config": stock, "mig.config.state": "success"}
    capacity: dict[str, int] = {}

    def offer(prefix: str, profile: str | None, labelled: int, devices: int) -> None:
        is_named = not given.shared or bool({profile or "gpu", prefix} & set(given.shared))
        replicas = (given.replicas or 1) if is_named and devices else 1
        suffix = f"-MIG-{resource_suffix(profile)}" if profile else ""
        suffix += "-SHARED" if replicas > 1 and not given.sharing_renamed else ""
        labels[f"{prefix}.product"] = blueprint.product and blueprint.product + suffix
        labels[f"{prefix}.count"] = labelled
        labels[f"{prefix}.replicas"] = replicas if profile or whole else 0
        labels[f"{prefix}.sharing-strategy"] = given.sharing if replicas > 1 else "none"
        labels[f"{prefix}.memory"] = blueprint.memory_mib
        if profile and given.mig and (read := read_profile_name(profile)):
            labels[f"{prefix}.memory"] = given.mig.instance_memory_mib.get(profile)
            labels[f"{prefix}.slices.gi"], labels[f"{prefix}.slices.ci"] = (
                read.compute,
                read.compute_share,
            )
        is_renamed = replicas > 1 and given.sharing_renamed
        capacity[f"{prefix}.shared" if is_renamed else prefix] = devices * replicas

    if blueprint.strategy == "single" and instances:
        [(profile, count)] = instances.items()
        offer("gpu", profile, count, count)
    elif blueprint.strategy == "mixed":
        offer("gpu", None, len(layouts), whole)
        for profile, count in instances.items():
            offer(f"mig-{resource_suffix(profile)}", profile, count, count)
        if any(map(is_compute_instance, instances)):
            # The plugin fails on compute instances under the mixed strategy.
            capacity.clear()
    else:
        offer("gpu", None, len(layouts), len(layouts))
    return (
        {f"nvidia.com/{key}": value for key, value in labels.items()},
        {f"nvidia.com/{name}": count for name, count in capacity.items()},
    )


def _stock_layout(blueprint: Blueprint, instances: Counter[str]) -> str | None:
    card, cards = blueprint.card, len(blueprint.layouts)
    if not card or not instances or any(each != blueprint.layouts[0] for each in blueprint.layouts):
        return None
    per_card = {profile: count // cards for profile, count in instances.items()}
    return next((name for name, layout in card.stock_layouts.items() if layout == per_card), None)
