"""A cluster that uses every field, and markers to plant in it."""

import json

from ghostgpu.snapshot import read_snapshot
from support import scenario
from support.builders import case, device, device_class, gpus, node, resource_slice, saved
from support.scenario import REQUIRED, ZONE

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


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
    costs = {"mapping": {"capacityKey": "x", "deviceMultiplier": "1"}, "overhead": {"perPod": "1"}}
    shared["nodeAllocatableResources"] = {"cpu": costs}
    shared["attributes"] |= {"a": {"strings": ["x"]}, "b": {"version": "1.2.3-x"}}
    registration = json.dumps([{"id": "x", "count": 2, "type": "x", "mode": "x", "other": "x"}])
    names = ("hami-t4x4", "mock-dra-consumable-shares", "amd-mi300x-vf-no-product-name")
    dynamic = case("mock-dra-dynamic-mig-k8s134")[:2]
    del dynamic[1]["spec"]["devices"][2:]
    dynamic[0]["status"]["declaredFeatures"] = ["VolumeBindMountOptions"]
    dynamic[1]["spec"]["devices"][0]["consumesCounters"][0]["compatibilityGroups"] = ["mig"]
    dynamic[1]["spec"] |= {"partitionTypeAttribute": "x.io/fabric", "skipNodeOperations": ["*"]}
    rule = {"deviceSelector": {"driver": "x.io"}, "taint": taint | {"key": "gpu"}}
    items = [
        scenario.thing(scenario.DRA, "DeviceTaintRule", "x", spec=rule),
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
    # Through JSON, so that no two places hold one object.
    return json.loads(json.dumps(items))


def every_workload_field():
    """Workloads that use each field that a case keeps, and some that it must not."""
    labels = {
        "matchLabels": {"a": "x"},
        "matchExpressions": [{"key": "b", "operator": "In", "values": ["x"]}],
    }
    term = {"topologyKey": ZONE, "labelSelector": labels, "namespaceSelector": labels}
    term |= {"namespaces": ["x"], "matchLabelKeys": ["c"], "mismatchLabelKeys": ["d"]}
    pods = {REQUIRED: [term], PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}
    nodes = selector("nvidia.com/gpu.product", "In", "Tesla-T4")
    by_name = selector("metadata.name", "In", "n1", part="matchFields")["nodeSelectorTerms"][0]
    toleration = {"key": "dedicated", "operator": "Equal", "value": "x", "effect": "NoSchedule"}
    spread = {"maxSkew": 1, "topologyKey": "x", "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": labels, "nodeAffinityPolicy": "Honor", "nodeTaintsPolicy": "Honor"}
    waiting = scenario.pod(
        "waiting",
        {"cpu": "1"},
        {"c": "x", "d": "x", "apps.kubernetes.io/pod-index": "1"},
        ports=[{"hostPort": 1, "hostIP": "0.0.0.0", "protocol": "TCP"}],
        schedulerName="volcano",
        schedulingGates=[{"name": "kueue.x-k8s.io/admission"}],
        priorityClassName="system-node-critical",
        nodeSelector={"kubernetes.io/hostname": "n1", "nvidia.com/gpu.machine": "DGX"},
        affinity={
            "nodeAffinity": {REQUIRED: nodes, PREFERRED: [{"weight": 1, "preference": by_name}]},
            "podAffinity": pods,
            "podAntiAffinity": pods,
        },
        tolerations=[toleration],
        topologySpreadConstraints=[spread],
        resourceClaims=[{"name": "x", "resourceClaimTemplateName": "acme-t"}],
        volumes=[{"persistentVolumeClaim": {"claimName": "x"}}],
    )
    waiting["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "x", "controller": True}]
    waiting = scenario.judged(waiting, "0/2 nodes are available: 2 Insufficient cpu")
    waiting["status"]["nominatedNodeName"] = "n1"
    waiting["status"]["resourceClaimStatuses"] = [{"name": "x", "resourceClaimName": "acme-c"}]

    asked = scenario.request("c", f"{scenario.NVIDIA}.type == 'gpu'", allocationMode="All")
    exactly = asked["requests"][0]["exactly"]
    exactly |= {"tolerations": [toleration], "capacity": {"requests": {"memory": "1"}}}
    exactly["derivedAttributes"] = [{"name": "x.io/y", "expression": "x"}]
    asked["requests"].append({"name": "y", "firstAvailable": [exactly | {"name": "z"}]})
    attribute = "gpu.nvidia.com/uuid"
    asked["constraints"] = [
        {"requests": ["y/z"], "matchAttribute": attribute, "distinctAttribute": attribute}
    ]
    claim = scenario.claiming("c", asked)[0]
    result = {"request": "y", "driver": "x.io", "pool": "p", "device": "nic-0"}
    allocation = {"devices": {"results": [result | {"consumedCapacity": {"memory": "1"}}]}}
    claim["status"] = {
        "allocation": allocation | {"nodeSelector": nodes},
        "reservedFor": [{"name": "x"}],
    }
    others = [
        scenario.thing(
            "v1", "Namespace", "default", labels={"kubernetes.io/metadata.name": "default"}
        ),
        scenario.thing("v1", "PriorityClass", "x", value=1, preemptionPolicy="Never"),
        scenario.thing("v1", "PodDisruptionBudget", "x", "x", spec={"selector": labels}),
        scenario.thing(
            "v1", "ResourceClaimTemplate", "acme-t", "acme-ml", spec={"spec": {"devices": asked}}
        ),
    ]
    running = scenario.pod("running", {"x.io/y": "1"}, nodeName="n1")
    return json.loads(json.dumps([waiting, running, claim, *others]))


def whole_snapshot(folder):
    """With an object of every kind, and a gap."""
    items = [*every_field(), *every_workload_field(), {"kind": "Other"}]
    return read_snapshot(saved(folder, items), workloads=True)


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
