"""Objects as a dump shows them during an incident, and what `why` makes of them."""

import json

from support.builders import node, run
from support.scenario import GPU, pod, thing

THEN, NOW = "2026-01-01T00:00:00Z", "2026-01-01T03:00:00Z"
CRASHING = {
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1}},
    "restartCount": 37,
}


def owned(item, kind, name):
    item["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return item


def with_status(item, created=THEN, **status):
    item["metadata"]["creationTimestamp"] = created
    return item | {"status": status}


def waiting(name="it", cards=1, more=None, *, said="0/1 nodes are available: 1 x.", **spec):
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    item = pod(name, ({GPU: cards} if cards else {}) | (more or {}), **spec)
    return with_status(item, phase="Pending", conditions=[refusal | {"message": said}] * bool(said))


def running(name, host, cards=0, more=None, **spec):
    item = pod(name, ({GPU: cards} if cards else {}) | (more or {}), nodeName=host, **spec)
    return with_status(item, phase="Running")


def system_pod(host, container, state=None, *, init=None):
    """`init` is an init container that is still running."""
    item = running(f"{container}-{host}", host, namespace="kube-system")
    item["spec"]["containers"][0]["name"] = container
    status = {"name": container, "ready": not (state or init)} | (state or {})
    item["status"]["containerStatuses"] = [status]
    if init:
        item["spec"]["initContainers"] = [{"name": init}]
        item["status"]["initContainerStatuses"] = [{"name": init, "state": {"running": {}}}]
    return item


def controller(kind, name, template, status=None, **spec):
    version = "batch/v1" if kind == "Job" else "apps/v1"
    spec["template"] = {"metadata": template["metadata"] | {"name": ""}, "spec": template["spec"]}
    space = template["metadata"]["namespace"]
    return thing(version, kind, name, space, spec=spec, status=status or {})


def event(about, reason, message, source=""):
    names = {key: about["metadata"].get(key) for key in ("name", "namespace")}
    subject = {"kind": about["kind"], **names}
    body = {"reason": reason, "message": message, "source": {"component": source}}
    name = f"{names['name']}.{reason}"
    return thing("v1", "Event", name, "acme-ml", involvedObject=subject, lastTimestamp=NOW, **body)


def cluster(*items):
    """Like a real one, it has a system pod on each node, and one of those is the newest thing."""
    nodes = [item for item in items if item["kind"] == "Node"] or [node("acme-gpu")]
    names = [each["metadata"]["name"] for each in nodes]
    proxies = [with_status(system_pod(name, "proxy"), NOW, phase="Running") for name in names]
    return [*nodes, *proxies, *(item for item in items if item["kind"] != "Node")]


def why(items, *flags):
    return json.loads(run("why", "-", "--private", "--format=json", *flags, input=items).stdout)


def codes(answer):
    return {each["name"]: [cause["code"] for cause in each["causes"]] for each in answer["stuck"]}


def objects(entry):
    return {each["name"] for cause in entry["causes"] for each in cause["objects"]}
