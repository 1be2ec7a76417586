"""The structs as an API server takes them."""

from typing import Any

from ghostgpu.snapshot.model.objects import Manifest, filled, manifest
from ghostgpu.snapshot.model.registry import DRA_API_VERSION
from ghostgpu.transform.cluster.objects import DeviceClass, Node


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
