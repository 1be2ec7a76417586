"""Recognises objects that have lost their `kind`, and parts cut out of a Node or a pod."""

from typing import Any

from ghostgpu.snapshot.quantity import parse_quantity

_Item = dict[str, Any]


def made_whole(value: _Item) -> _Item | None:
    """The object that it most plainly is, or is part of."""
    spec, status = _part(value, "spec"), _part(value, "status")
    if "driver" in spec and "pool" in spec:
        return value | {"kind": "ResourceSlice"}
    if "containers" in spec:
        return value | {"kind": "Pod"}
    if _is_node_status(status) or _is_node_labels(_part(_part(value, "metadata"), "labels"), spec):
        return value | {"kind": "Node"}
    if _is_node_status(value) or _is_node_labels(_part(value, "labels"), spec):
        metadata = {key: value[key] for key in ("name", "labels", "annotations") if key in value}
        spec |= {key: value[key] for key in ("taints", "unschedulable") if key in value}
        return {"kind": "Node", "metadata": metadata, "spec": spec, "status": value}
    if _is_node_labels(value, spec) and not _is_resources(value):
        return {"kind": "Node", "metadata": {"labels": value}}
    return {"kind": "Node", "status": {"allocatable": value}} if _is_resources(value) else None


def made_pod(value: object) -> _Item | None:
    """The pod that it is part of, from its resources to the whole spec of its controller."""
    if not isinstance(value, dict):
        return None
    for key in ("jobTemplate", "template", "spec"):
        if (inner := _part(value, key)) and "containers" not in inner:
            return made_pod(inner)
    if "limits" in value or "requests" in value:
        value = {"resources": value}
    if "resources" in value:
        rest = {
            key: value[key] for key in ("nodeSelector", "tolerations", "affinity") if key in value
        }
        value = {"containers": [{"resources": value["resources"]}], **rest}
    if "containers" in value:
        value = {"spec": value}
    if "conditions" in value or value.get("type") == "PodScheduled":
        value = {"status": value if "conditions" in value else {"conditions": [value]}}
    parts = {key: _part(value, key) for key in ("metadata", "spec", "status")}
    return parts if "containers" in parts["spec"] or "conditions" in parts["status"] else None


def _part(value: _Item, key: str) -> _Item:
    return found if isinstance(found := value.get(key), dict) else {}


def _is_node_status(value: _Item) -> bool:
    return any(_is_resources(_part(value, key)) for key in ("capacity", "allocatable"))


def _is_resources(value: _Item) -> bool:
    are_quantities = all(parse_quantity(str(each)) is not None for each in value.values())
    names = [name for name in value if name == "cpu" or "/" in name]
    return are_quantities and bool(names) and not any(name.endswith(".count") for name in names)


def _is_node_labels(labels: _Item, spec: _Item) -> bool:
    signs = ("kubernetes.io/hostname", "nvidia.com/gpu.", "amd.com/gpu.", "gpu.intel.com/")
    is_of_node = spec.keys() <= {"podCIDR", "podCIDRs", "providerID", "taints", "unschedulable"}
    return is_of_node and any(key.startswith(signs) for key in labels)
