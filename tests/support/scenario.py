"""A real cluster in which every pod is Pending for a reason of its own."""

import re

from support.builders import H100, device, device_class, gpus, node, resource_slice
from support.control_plane import wait_for

GPU, ZONE, HOST = "nvidia.com/gpu", "topology.kubernetes.io/zone", "kubernetes.io/hostname"
CLIQUE, TEAM, RANK = "nvidia.com/gpu.clique", "acme.io/team", "acme.io/rank"
DRA = "resource.k8s.io/v1"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NVIDIA = "device.attributes['gpu.nvidia.com']"
SITE = "device.attributes['nic.acme.io']"
SECRETS = {
    "image": "registry.acme.io/secret-image",
    "command": ["secret-command"],
    "env": [{"name": "SECRET_NAME", "value": "secret-value"}],
}


def thing(api_version, kind, name, namespace=None, labels=None, **body):
    metadata = {"name": name, "labels": labels or {}, "annotations": {"acme.io/a": "secret-note"}}
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def pod(name, limits=None, labels=None, *, namespace="acme-ml", ports=(), **spec):
    container = {"name": "main", "resources": {"limits": limits or {}}, "ports": ports, **SECRETS}
    spec = {"containers": [container], **spec}
    return thing("v1", "Pod", f"acme-{name}", namespace, labels, spec=spec)


def request(class_name, *expressions, **more):
    selectors = [{"cel": {"expression": text}} for text in expressions]
    exactly = {"deviceClassName": class_name, "selectors": selectors, **more}
    return {"requests": [{"name": "acme-device", "exactly": exactly}]}


def claiming(name, devices, **spec):
    config = [{"opaque": {"driver": "nic.acme.io", "parameters": {"token": "secret-config"}}}]
    claim = thing(DRA, "ResourceClaim", f"acme-{name}", "acme-ml")
    claim["spec"] = {"devices": devices | {"config": config}}
    reference = {"name": "acme-it", "resourceClaimName": f"acme-{name}"}
    return [claim, pod(name, resourceClaims=[reference], **spec)]


def requiring(*expressions, part="matchExpressions"):
    terms = [{part: [{"key": k, "operator": how, "values": v} for k, how, *v in expressions]}]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def beside(kind, key, labels, **more):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **more}
    return {kind: {REQUIRED: [term]}}


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": f"acme-{name}"}}]


def volume_claim(name, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | spec
    return thing("v1", "PersistentVolumeClaim", f"acme-{name}", "acme-ml", spec=spec)


def bound_volume(name, labels=None, **spec):
    """A volume, and the claim that is bound to it."""
    source = {"csi": {"driver": "disk.acme.io", "volumeHandle": f"secret-{name}"}}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}} | source | spec
    claim = volume_claim(name, volumeName=f"acme-pv-{name}", accessModes=spec["accessModes"])
    claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
    return [thing("v1", "PersistentVolume", f"acme-pv-{name}", None, labels, spec=spec), claim]


def fleet():
    def gpu_node(name, zone, rank, **more):
        labels = {ZONE: f"acme-{zone}", CLIQUE: f"acme-{zone}", RANK: str(rank), TEAM: "acme-ml"}
        return node(f"acme-{name}", H100 | labels, **more)

    down = gpu_node("down", "c", 1, taints=[taint("node.kubernetes.io/not-ready")])
    down["status"]["conditions"][0]["status"] = "False"
    renamed = gpu_node("b1.acme.internal", "b", 100)
    renamed["metadata"]["labels"][HOST] = "acme-short"
    nics = [
        device(f"acme-{n}", fabric=f"acme-{n % 2}", speed=100 * (n + 1), switch=f"acme-s{n}")
        for n in range(3)
    ]
    shared = gpus(1, "b")[0] | {"allowMultipleAllocations": True}
    shared["capacity"] = {"memory": {"value": "80Gi"}}
    return [
        gpu_node("a1", "a", 5),
        gpu_node("a2", "a", 20),
        renamed,
        gpu_node("team", "c", 7, taints=[taint(TEAM, "acme-vision")]),
        gpu_node("pressed", "c", 3, taints=[taint("node.kubernetes.io/disk-pressure")]),
        gpu_node("cordoned", "c", 2, unschedulable=True),
        down,
        *(node(f"acme-{name}", {}, {}) for name in ("cpu", "dra", "shared")),
        resource_slice("acme-dra", gpus(4)),
        resource_slice("acme-dra", nics, "nic.acme.io"),
        resource_slice("acme-shared", [shared]),
        device_class(
            "gpu.nvidia.com", f"device.driver == 'gpu.nvidia.com' && {NVIDIA}.type == 'gpu'"
        ),
        device_class("acme-nic", f"device.driver == 'nic.acme.io' && {SITE}.speed >= 100"),
    ]


def surroundings():
    def priority(name, value):
        return thing("scheduling.k8s.io/v1", "PriorityClass", name, value=value)

    budget = {"minAvailable": 1, "selector": {"matchLabels": {"acme.io/app": "acme-db"}}}
    template = {"spec": {"devices": request("gpu.nvidia.com", count=4)}}
    return [
        thing("v1", "Namespace", "acme-ml"),
        thing("v1", "Namespace", "acme-infra", labels={"acme.io/tier": "acme-core"}),
        priority("acme-low", -10),
        priority("acme-high", 1000),
        thing("policy/v1", "PodDisruptionBudget", "acme-db", "acme-infra", spec=budget),
        thing(DRA, "ResourceClaimTemplate", "acme-four", "acme-ml", spec=template),
    ]


def on(host):
    return {"nodeSelector": {HOST: f"acme-{host}"}}


def running():
    web, gang = {"acme.io/app": "acme-web"}, {"acme.io/gang": "acme-7"}
    port = [{"containerPort": 80, "hostPort": 8080, "hostIP": "10.77.0.9"}]
    memory = {"requests": {"memory": "10Gi"}}
    return [
        pod("train", {GPU: 3}, gang, **on("a1")),
        pod("train-2", {GPU: 5}, gang, **on("a2")),
        pod("batch", {GPU: 6}, priorityClassName="acme-low", **on("short")),
        pod("web", {"cpu": 60}, web, ports=port, **on("a1")),
        pod("web-2", {}, web, **on("a2")),
        pod("db", {}, {"acme.io/app": "acme-db"}, namespace="acme-infra", **on("cpu")),
        *(
            pod(f"bystander-{n}", {"cpu": 1}, priorityClassName="acme-high", **on("cpu"))
            for n in range(3)
        ),
        *claiming("one-card", request("gpu.nvidia.com"), **on("dra")),
        *claiming("one-nic", request("acme-nic", f"{SITE}.switch == 'acme-s2'")),
        *claiming("a-share", request("gpu.nvidia.com", capacity=memory), **on("shared")),
    ]


def pending():
    web, gang = {"acme.io/app": "acme-web"}, {"acme.io/gang": "acme-7"}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": web}, "nodeAffinityPolicy": "Ignore"}
    core = {"namespaceSelector": {"matchLabels": {"acme.io/tier": "acme-core"}}}
    port = [{"containerPort": 80, "hostPort": 8080, "hostIP": "10.77.0.9"}]
    same_fabric = {"constraints": [{"matchAttribute": "nic.acme.io/fabric"}]}
    never = {"preemptionPolicy": "Never", "priorityClassName": "acme-patient"}
    low = {"priorityClassName": "acme-low"}
    team = [{"key": TEAM, "value": "acme-other"}]
    return [
        thing(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "acme-patient",
            value=5,
            preemptionPolicy="Never",
        ),
        pod("fragmented", {GPU: 8}, **never),
        pod("site-label", {GPU: 8}, nodeSelector={TEAM: "acme-ml"}, tolerations=team, **low),
        pod("nowhere", nodeSelector={TEAM: "acme-nobody"}),
        pod("greater", {GPU: 4}, affinity=requiring((RANK, "Gt", "10"), (RANK, "Lt", "50"))),
        pod("pinned", {GPU: 7}, **on("short"), **low),
        pod(
            "named",
            {"cpu": 5},
            affinity=requiring(("metadata.name", "In", "acme-a1"), part="matchFields"),
        ),
        pod(
            "repelled",
            affinity=beside("podAntiAffinity", HOST, {"acme.io/app": "acme-db"}, **core),
            **on("cpu"),
        ),
        pod("port", ports=port, **on("a1")),
        pod("spread", {}, web, topologySpreadConstraints=[spread], nodeSelector={ZONE: "acme-a"}),
        *(
            pod(f"gang-{n}", {GPU: 6}, gang, affinity=beside("podAffinity", CLIQUE, gang))
            for n in range(3)
        ),
        *claiming("all-cards", request("gpu.nvidia.com", allocationMode="All"), **on("dra")),
        *claiming("same-fabric", request("acme-nic", count=2) | same_fabric),
        *claiming("fast-nic", request("acme-nic", f"{SITE}.speed > 250")),
        *claiming(
            "big-share",
            request("gpu.nvidia.com", capacity={"requests": {"memory": "75Gi"}}),
            **on("shared"),
        ),
        *claiming("no-class", request("acme-missing")),
    ]


def judged(item, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return item | {"status": {"phase": "Pending", "conditions": [condition | {"message": message}]}}


def is_judged(item):
    return any(each["type"] == "PodScheduled" for each in item["status"].get("conditions", ()))


def settle(plane, is_done=is_judged):
    def pods():
        listed = plane.list("Pod")
        return all(is_done(item) or item["spec"].get("nodeName") for item in listed) and listed

    return wait_for(pods, "the scheduler")


def counted_phrases(message):
    nodes, said = re.match(r"0/(\d+) nodes are available: (.*?)\.( |$)", message).groups()[:2]
    parts = (
        [part.split(" ", 1) for part in said.split(", ")] if said[0].isdigit() else [(nodes, said)]
    )
    return {phrase: int(count) for count, phrase in parts}


def source_verdicts(source):
    return {
        item["metadata"]["name"]: counted_phrases(item["status"]["conditions"][0]["message"])
        for item in source.list("Pod")
        if not item["spec"].get("nodeName")
    }


def add_from_template(plane):
    """As the controller manager would."""
    reference = {"name": "acme-it", "resourceClaimTemplateName": "acme-four"}
    gated = pod("templated", resourceClaims=[reference], schedulingGates=[{"name": "acme.io/x"}])
    [made] = plane.create([gated])
    claim = claiming("templated-x7", request("gpu.nvidia.com", count=4))[0]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "acme-templated", "controller": True}
    claim["metadata"]["ownerReferences"] = [owner | {"uid": made["metadata"]["uid"]}]
    plane.create([claim])
    statuses = [{"name": "acme-it", "resourceClaimName": "acme-templated-x7"}]
    plane.set_status(gated, resourceClaimStatuses=statuses)
    path = "/api/v1/namespaces/acme-ml/pods/acme-templated"
    plane.call("PATCH", path, {"spec": {"schedulingGates": None}})


def build(plane):
    plane.create(fleet() + surroundings())
    for item in running():
        plane.create([item])
        if item["kind"] == "Pod":
            settle(plane, lambda _: False)
    # The preemptor goes first, so that the others' messages take its nomination into account.
    plane.create([pod("preemptor", {GPU: 8}, priorityClassName="acme-high")])
    settle(plane, lambda item: item["status"].get("nominatedNodeName"))
    wait_for(
        lambda: any("deletionTimestamp" in p["metadata"] for p in plane.list("Pod")), "a victim"
    )
    plane.create(pending())
    add_from_template(plane)
    settle(plane, lambda item: "nodes are available" in str(item["status"]))
