"""The benchmark's workloads: full-size pods, as controllers and a kubelet leave them."""

import random

NAMESPACES = [f"team-{number}" for number in range(20)]
_DAEMONS = 4
_REPLICAS = 25
_PENDING_JOBS = 5
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MOMENT = "2026-01-05T09:{:02}:{:02}Z"


def objects(nodes, count):
    """Four DaemonSets, Deployments of 25 pods, and five Pending Jobs of four."""
    generator = random.Random(0)
    for name in NAMESPACES:
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    for number in range(count - 4 * _PENDING_JOBS):
        turn, node = number // len(nodes), nodes[number % len(nodes)]
        if turn < _DAEMONS:
            pod = _pod("DaemonSet", turn, generator)
            pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            required = {"nodeSelectorTerms": [pin]}
            pod["spec"]["affinity"] = {"nodeAffinity": {_REQUIRED: required}}
        else:
            pod = _pod("ReplicaSet", number // _REPLICAS, generator)
        pod["spec"]["nodeName"] = node
        pod["status"] = _running(pod, generator)
        yield pod
    for number in range(4 * _PENDING_JOBS):
        pod = _pod("Job", number // 4, generator)
        pod["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 64 + number // 4}
        yield pod


def backlog(count, shunned=()):
    """Pending pods that each have a Job and a size of their own, and fit nowhere.

    With `shunned` nodes, each keeps off one of them, and their sizes spread over 16 cores.
    """
    generator = random.Random(1)
    for number in range(count):
        pod = _pod("Job", 1000 + number, generator)
        millicores = 500 + (number * 16_000 // count if shunned else number)
        limits = {"nvidia.com/gpu": 1 << number % 4, "cpu": f"{millicores}m"}
        pod["spec"]["containers"][0]["resources"] = {"limits": limits}
        if shunned:
            other = {"key": "metadata.name", "operator": "NotIn", "values": [shunned[number]]}
            required = {"nodeSelectorTerms": [{"matchFields": [other]}]}
            pod["spec"]["affinity"] = {"nodeAffinity": {_REQUIRED: required}}
        pod["status"] = {"phase": "Pending"}
        yield pod


def holders(nodes, *, is_crowded=False):
    """A pod on each node that takes all of its cards, and if `is_crowded` most of its CPU."""
    generator = random.Random(2)
    for number, node in enumerate(nodes):
        pod = _pod("StatefulSet", number // _REPLICAS, generator)
        offered = node["status"]["allocatable"]
        cards = {name: count for name, count in offered.items() if name == "nvidia.com/gpu"}
        resources = pod["spec"]["containers"][0]["resources"]
        resources["limits"] = cards
        if is_crowded:
            left = generator.randrange(16_000, 32_000)
            resources["requests"]["cpu"] = f"{int(offered['cpu']) * 1000 - left}m"
        pod["spec"]["nodeName"] = node["metadata"]["name"]
        pod["status"] = _running(pod, generator)
        yield pod


def events(count):
    """As on a busy cluster, one in twenty has a reason that can explain a stuck pod."""
    reasons = ["FailedScheduling", *["Scheduled", "Pulled", "Created", "Started"] * 5][:20]
    for number in range(count):
        where = {"name": f"pod-{number // 4}", "namespace": NAMESPACES[number % 7]}
        yield {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": where | {"name": f"event-{number}"},
            "involvedObject": where | {"kind": "Pod"},
            "reason": reasons[number % 20],
            "message": "0/5000 nodes are available: 5000 Insufficient nvidia.com/gpu.",
            "lastTimestamp": _MOMENT.format(0, 0),
        }


def described(nodes):
    """What `kubectl describe` prints of full nodes and of a pod that waits for one."""
    sizes = "  cpu:  96\n  memory:  1000Gi\n  nvidia.com/gpu:  8\n  pods:  110\n"
    node = (
        "Name:  gpu-{}\nRoles:  <none>\nLabels:  nvidia.com/gpu.product=NVIDIA-H100-80GB-HBM3\n"
        f"Taints:  <none>\nUnschedulable:  false\nCapacity:\n{sizes}Allocatable:\n{sizes}"
        "Allocated resources:\n  Resource  Requests  Limits\n  --------  --------  ------\n"
        "  nvidia.com/gpu  8  8\nEvents:  <none>\n\n"
    )
    pod = (
        "Name:  train\nNamespace:  team\nNode:  <none>\nStatus:  Pending\nContainers:\n  main:\n"
        "    Image:  train\n    Limits:\n      nvidia.com/gpu:  1\nEvents:  <none>\n"
    )
    return "".join(map(node.format, range(nodes))) + pod


def _pod(kind, owner, generator):
    app = f"{kind.lower()}-{owner}"
    token = f"kube-api-access-{generator.getrandbits(20):05x}"
    containers = [
        {
            "name": name,
            "image": f"images.example.com/{app}/{name}:v1.{owner % 50}.0",
            "command": ["/bin/serve", f"--config=/etc/{app}/config.yaml", "--log-format=json"],
            "env": [{"name": f"SETTING_{n}", "value": f"{app}-value-{n}"} for n in range(8)],
            "ports": [{"name": name, "containerPort": 8080 + index, "protocol": "TCP"}],
            "resources": {
                "requests": {"cpu": f"{50 + owner % 40 * 10}m", "memory": f"{64 << owner % 4}Mi"}
            },
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080 + index}},
            "volumeMounts": [{"name": token, "mountPath": "/var/run/secrets", "readOnly": True}],
        }
        for index, name in enumerate(("main", "sidecar"))
    ]
    owner_reference = {"apiVersion": "apps/v1", "kind": kind, "name": app, "uid": app}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{app}-{generator.getrandbits(40):010x}",
            "namespace": NAMESPACES[owner % len(NAMESPACES)],
            "creationTimestamp": _MOMENT.format(generator.randrange(60), generator.randrange(60)),
            "labels": {"app": app, "pod-template-hash": f"{owner * 7919:08x}", "tier": kind},
            "annotations": {"example.com/checksum": f"{pow(owner + 7, 99, 2**256):064x}"},
            "ownerReferences": [owner_reference | {"controller": True}],
        },
        "spec": {
            "containers": containers,
            "tolerations": [
                {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
                for state in ("not-ready", "unreachable")
            ],
            "volumes": [
                {"name": token, "projected": {"sources": [{"configMap": {"name": "root-ca"}}]}}
            ],
        },
    }


def _running(pod, generator):
    started = pod["metadata"]["creationTimestamp"]
    return {
        "phase": "Running",
        "startTime": started,
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": started}
            for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
        ],
        "containerStatuses": [
            {
                "name": each["name"],
                "image": each["image"],
                "imageID": f"{each['image']}@sha256:{pow(len(each['image']), 99, 2**256):064x}",
                "containerID": f"containerd://{generator.getrandbits(256):064x}",
                "ready": True,
                "restartCount": 0,
                "resources": each["resources"],
                "state": {"running": {"startedAt": started}},
            }
            for each in pod["spec"]["containers"]
        ],
    }
