"""A running twin as a user has it: through kubectl."""

import json
import subprocess
from contextlib import contextmanager

from ghostgpu.replay import up
from support.control_plane import find_program, wait_for
from support.scenario import GPU


class Kubectl:
    def __init__(self, twin):
        self.twin = twin

    def __call__(self, words, input=None, code=0):
        folder = self.twin.kubeconfig.parent
        command = [find_program("kubectl"), f"--kubeconfig={self.twin.kubeconfig}"]
        command += [f"--cache-dir={folder / 'cache'}", *words.split()]
        done = subprocess.run(command, input=input, text=True, capture_output=True, timeout=180)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def apply(self, *items, code=0):
        return self("apply -f -", "\n".join(map(json.dumps, items)), code)

    def get(self, what):
        text = self(f"get {what} -o json")
        found = json.JSONDecoder().raw_decode(text)[0]
        return found.get("items", found)

    def wait(self, condition, what):
        self(f"wait --timeout=2m --for={condition} {what}")

    def hosts(self, what):
        return sorted(each["spec"].get("nodeName", "") for each in self.get(f"pods {what}"))

    def wait_for_hosts(self, what, count):
        wait_for(lambda: sum(map(bool, self.hosts(what))) == count, f"{count} bound pod(s)")


@contextmanager
def twin_of(file, *flags, **settings):
    """`flags` are those of the fixture `with_queues`, or folders."""
    folders = [str(each).removeprefix("--binaries=") for each in flags]
    with up(file, binaries=folders, **settings) as twin:
        yield Kubectl(twin)


def template(cards=1, labels=None, annotations=None, **spec):
    limits = {GPU: cards} if cards else {}
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    metadata = {"labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [container], **spec}}


def job(name, pods=1, cards=1, namespace="default", labels=None, **more):
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0}
    spec["template"] = template(cards, labels, restartPolicy="Never", **more)
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def deployment(name, replicas=1, cards=1, **more):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}}
    spec["template"] = template(cards, {"app": name}, **more)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
