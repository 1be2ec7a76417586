"""A cluster that uses every field, and markers to plant in it."""

import json

from ghostgpu.snapshot import read_snapshot
from support.builders import case, device, device_class, gpus, node, resource_slice, saved
from support.probes import pod

ZONE = "topology.kubernetes.io/zone"


def selector(key, operator, *values, part="matchExpressions"):
    requirement = {"key": key, "operator": operator, "values": list(values)}
    return {"nodeSelectorTerms": [{part: [requirement]}]}


def every_field():
    """A fleet that uses each field that redaction handles."""
    taint = {"key": "dedicated", "value": "x", "effect": "NoSchedule"}
    shared = device("nic-0", speed=100, fabric="x") | {
        "taints": [taint],
        "bindingConditions": ["x"],
        "bindingFailureConditions": ["y"],
        "nodeSelector": selector(ZONE, "In", "x"),
    }
    shared["attributes"] |= {"a": {"strings": ["x"]}, "b": {"version": "1.2.3-x"}}
    registration = json.dumps([{"id": "x", "count": 2, "type": "x", "mode": "x", "other": "x"}])
    names = ("hami-t4x4", "mock-dra-consumable-shares", "amd-mi300x-vf-no-product-name")
    dynamic = case("mock-dra-dynamic-mig-k8s134")[:2]
    del dynamic[1]["spec"]["devices"][2:]
    return [
        *(item for name in names for item in case(name)),
        *dynamic,
        node(taints=[taint], annotations={"hami.io/node-nvidia-register": registration}),
        resource_slice(None, [shared], "x.io", pool={"name": "p"}, perDeviceNodeSelection=True),
        resource_slice(
            None,
            gpus(1),
            pool={"name": "q"},
            nodeSelector=selector("metadata.name", "In", "n1", part="matchFields"),
        ),
        device_class("c", "device.driver == 'gpu.nvidia.com'", extendedResourceName="x.io/y"),
    ]


def whole_snapshot(folder):
    """With an object of every kind, and a gap."""
    items = every_field()
    [host] = {item["spec"]["nodeName"] for item in case("mock-dra-consumable-shares")[1:]}
    result = {"driver": "gpu.nvidia.com", "pool": host, "device": "gpu-0"}
    claim = {"kind": "ResourceClaim", "status": {"allocation": {"devices": {"results": [result]}}}}
    items += [pod("a", nodeName="n1"), claim, {"kind": "Other"}]
    return read_snapshot(saved(folder, items), usage=True)


def positions(value, path=()):
    """Every place where text stands, as a path and whether it is a key."""
    if isinstance(value, str):
        yield path, False
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str):
                yield (*path, key), True
            yield from positions(item, (*path, key))


def plant(items, path, is_key, marker):
    holder = items
    for step in path[:-1]:
        holder = holder[step]
    if is_key:
        holder[marker(path[-1])] = holder.pop(path[-1])
    else:
        holder[path[-1]] = marker(holder[path[-1]])


MARKERS = [
    lambda _: "zqxj",
    lambda _: "zqxj.corp/Zqxj-7",
    lambda old: f"{old}.zqxj",
    lambda old: f"zqxj-{old}",
]
