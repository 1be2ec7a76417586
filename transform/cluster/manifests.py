"""The structs as an API server takes them."""

from typing import Any

from ghostgpu.transform.cluster.objects import DeviceClass, Node

DRA_API_VERSION = "resource.k8s.io/v1"

Manifest = dict[str, Any]


def manifest(api_version: str, kind: str, name: str, /, **body: Any) -> Manifest:
    """An object, less its empty parts. `labels`, `annotations` and `namespace` are metadata."""
    metadata = {key: body.pop(key, None) for key in ("namespace", "labels", "annotations")}
    head = {"apiVersion": api_version, "kind": kind, "metadata": filled(name=name, **metadata)}
    return head | filled(**body)


def filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def node_manifest(node: Node, **more_status: Any) -> Manifest:
    return manifest(
        "v1",
        "Node",
        node.name,
        labels=node.labels,
        annotations=node.annotations,
        spec=filled(unschedulable=node.unschedulable, taints=node.taints),
        status=filled(
            capacity=node.capacity,
            allocatable=node.allocatable,
            nodeInfo=node.info,
            declaredFeatures=node.declared_features,
            **more_status,
        ),
    )


def class_manifest(device_class: DeviceClass, **metadata: Any) -> Manifest:
    spec = filled(
        selectors=[{"cel": {"expression": text}} for text in device_class.expressions],
        extendedResourceName=device_class.extended_resource_name,
    )
    return manifest(DRA_API_VERSION, "DeviceClass", device_class.name, **metadata) | {"spec": spec}
