"""Workloads for a real source cluster that has a controller manager."""

from support.builders import H100, node
from support.control_plane import wait_for
from support.incidents import controller
from support.scenario import GPU, HOST, pod, thing


def host(number, **more):
    return node(f"acme-{number}", H100 | {HOST: f"acme-{number}"}, **more)


def job(name, cards, **spec):
    return controller("Job", f"acme-{name}", pod("x", {GPU: cards}, restartPolicy="Never", **spec))


def server(name, cards, replicas=1, **spec):
    labels = {"app": f"acme-{name}"}
    template, selector = pod("x", {GPU: cards}, labels, **spec), {"matchLabels": labels}
    return controller("Deployment", f"acme-{name}", template, selector=selector, replicas=replicas)


def budget(name, **spec):
    spec["selector"] = {"matchLabels": {"app": f"acme-{name}"}}
    return thing("policy/v1", "PodDisruptionBudget", f"acme-{name}-budget", "acme-ml", spec=spec)


def settle(plane, placed, waiting=0):
    def is_so():
        plane.run_pods()
        states = [each["status"] for each in plane.list("Pod")]
        refused = sum("Unschedulable" in str(each) for each in states)
        running = sum(each["phase"] == "Running" for each in states)
        return (running, refused, len(states)) == (placed, waiting, placed + waiting)

    wait_for(is_so, f"{placed} running pods and {waiting} waiting")


def split(plane, **spec):
    """Two nodes, each half held by a pod that could run on the other."""
    plane.create([host(1), server("a", 4, **spec)])
    settle(plane, 1)
    plane.kubectl("cordon", "acme-1")
    plane.create([host(2), server("b", 4)])
    settle(plane, 2)
    plane.kubectl("uncordon", "acme-1")
