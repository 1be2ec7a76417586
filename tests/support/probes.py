"""Questions put to a real scheduler."""

import itertools
import time

from support.control_plane import wait_for

TOLERATE_KWOK = {"key": "kwok.x-k8s.io/node", "operator": "Exists"}
_numbers = itertools.count()


def pod(name, limits=None, labels=None, **spec):
    container = {"name": "main", "image": "none", "resources": {"limits": limits or {}}}
    spec["tolerations"] = [TOLERATE_KWOK, *spec.get("tolerations", ())]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"containers": [container], **spec},
    }


def devices(class_name, count=1, where=None, same=None, capacity=None):
    request = {"deviceClassName": class_name, "count": count}
    if where:
        request["selectors"] = [
            {"cel": {"expression": f"device.attributes['gpu.nvidia.com'].{where}"}}
        ]
    if capacity:
        request["capacity"] = {"requests": capacity}
    constraints = [{"matchAttribute": same}] if same else []
    return {"requests": [{"name": "it", "exactly": request}], "constraints": constraints}


def submit(plane, role, claim=None, **spec):
    name = f"{role}-{next(_numbers)}"
    labels = {"role": role}
    if claim:
        metadata = {"name": name, "labels": labels}
        head = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": metadata}
        plane.create([head | {"spec": {"devices": claim}}])
        spec["resourceClaims"] = [{"name": "it", "resourceClaimName": name}]
    plane.create([pod(name, labels=labels, **spec)])
    return name


def verdicts(plane, names):
    """By pod, its node, or None if it is Pending for want of one."""

    def decided():
        pods = [each for each in plane.list("Pod") if each["metadata"]["name"] in names]
        return all(each["status"].get("conditions") for each in pods) and pods

    pods = wait_for(decided, "the scheduler's verdicts")
    return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}


def occupy(plane, **spec):
    name = submit(plane, "tenant", **spec)
    wait_for(lambda: verdicts(plane, [name])[name], "a tenant to be placed")


def how_many_fit(plane, **spec):
    """Submit pods until a fresh one stays Pending, count the placed ones, and remove them all."""
    # kube-scheduler 1.34.3 can give one device to two claims that are allocated at the same moment.
    names, batch = [], 1 if "claim" in spec else 4
    while True:
        fresh = [submit(plane, "probe", **spec) for _ in range(batch)]
        names += fresh
        placed = sum(map(bool, verdicts(plane, fresh).values()))
        if batch == 1 and not placed:
            break
        if placed < batch:
            # A refusal may come from a cache that is a moment behind, so one more pod confirms it.
            time.sleep(0.3)
        batch = 8 if placed == batch > 1 else 1
        assert len(names) < 400
    count = sum(map(bool, verdicts(plane, names).values()))
    plane.remove_workloads("role=probe")
    return count
