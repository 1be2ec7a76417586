"""A kwok cluster that kwokctl makes from local programs, on loopback."""

import json
import re
import subprocess
from pathlib import Path

from ghostgpu.replay.plane import free_port
from support.manual import Shell

BINARIES = {
    "etcdBinary": "etcd",
    "kubeApiserverBinary": "kube-apiserver",
    "kubeControllerManagerBinary": "kube-controller-manager",
    "kubeSchedulerBinary": "kube-scheduler",
    "kubectlBinary": "kubectl",
    "kwokControllerBinary": "kwok",
}
LISTENERS = [
    "etcd",
    "etcdPeer",
    "kubeApiserver",
    "kubeControllerManager",
    "kubeScheduler",
    "kwokController",
]
KUBECTL = "kubectl --context kwok-kwok"


def steps_of(recipe):
    return re.findall(r"^  (.*)", recipe.partition("Save this output")[2], re.M)


class Simulator(Shell):
    def __init__(self, home, paths):
        self.paths = paths
        super().__init__(home, [home / "kubeconfig"], {Path(p).parent for p in paths.values()})
        # Left to its defaults, kwokctl downloads these and listens on every address.
        options = {key: paths[name] for key, name in BINARIES.items()}
        options |= {"runtime": "binary", "bindAddress": "127.0.0.1"}
        # Two of them that start together would otherwise pick the same ports.
        options |= {f"{program}Port": free_port() for program in LISTENERS}
        head = {"apiVersion": "config.kwok.x-k8s.io/v1alpha1", "kind": "KwokctlConfiguration"}
        (home / ".kwok").mkdir()
        (home / ".kwok" / "kwok.yaml").write_text(json.dumps(head | {"options": options}))

    def create(self, recipe):
        self(steps_of(recipe)[0])
        self.assert_only_loopback()

    def follow(self, recipe, install=None):
        """`install` gets the comments, which are the steps that are left to the user."""
        self.create(recipe)
        steps = steps_of(recipe)[1:]
        if install:
            install([step for step in steps if step.startswith("#")])
        stages = Path(self.paths["kwok"]).with_name("stage-fast").resolve()
        for step in steps:
            self(re.sub(r"-f https://\S+/stage-fast.yaml", f"-k {stages}", step))

    def assert_only_loopback(self):
        pids = [path.read_text() for path in (self.home / ".kwok").rglob("*.pid")]
        sockets = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True).stdout
        own = [line for line in sockets.splitlines() if any(f"pid={pid}," in line for pid in pids)]
        assert {line.split()[3].rpartition(":")[0] for line in own} == {"127.0.0.1"}

    def get(self, what):
        return json.loads(self(f"{KUBECTL} get {what} -o json").stdout)["items"]

    def apply(self, *items):
        self(f"{KUBECTL} apply --server-side -f -", "\n".join(map(json.dumps, items)))
