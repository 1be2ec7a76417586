"""A real etcd, kube-apiserver and kube-scheduler on loopback."""

import base64
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ghostgpu.replay import plane
from ghostgpu.replay.programs import Programs
from ghostgpu.snapshot.model.registry import KINDS, find_kind

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache" / "programs"
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl")
USERS = {"admin": "system:masters", "reader": "system:masters", "nobody": "none"}


def path_of(item):
    kind = find_kind(item["kind"], item.get("apiVersion", "")) or find_kind(item["kind"])
    return kind.path(namespace=item["metadata"].get("namespace", "default"))


def find_program(name):
    """In the folders of KUBEBUILDER_ASSETS, else among those installed here, else on PATH."""
    places = [os.environ.get("KUBEBUILDER_ASSETS"), str(CACHE / "bin"), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(filter(None, places)))


def find_programs():
    """Their paths by name, or None if they are missing and cannot be installed."""
    if not all(map(find_program, PROGRAMS)):
        command = [sys.executable, "-m", "ghostgpu.cli", "setup"]
        subprocess.run(command, env=os.environ | {"GHOSTGPU_CACHE": str(CACHE)}, check=False)
    found = {name: find_program(name) for name in PROGRAMS}
    return found if all(found.values()) else None


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def openssl(folder, command):
    subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)


def make_certificates(folder):
    """Like an old cluster's, these have no Authority Key Identifier."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    openssl(folder, f"req -x509 {key} -keyout ca.key -out ca.crt -subj /CN=ca -days 2")
    (folder / "extensions").write_text(
        "subjectAltName=IP:127.0.0.1,DNS:api.test\nauthorityKeyIdentifier=none\n"
    )
    for name, subject in {"server": "/CN=server", "client": "/CN=carol/O=system:masters"}.items():
        openssl(folder, f"req {key} -keyout {name}.key -out {name}.csr -subj {subject}")
        openssl(
            folder,
            f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -days 2 "
            f"-extfile extensions -out {name}.crt",
        )


def write_kubeconfig(path, cluster, user, name="test", current=True):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.write_text(json.dumps(config | ({"current-context": name} if current else {})))
    return path


class ControlPlane(plane.ControlPlane):
    """The product's own, with more users, an audit log and certificates like an old cluster's."""

    def __init__(self, programs, *, gates=(), scheduler=True, audit=True, flags=()):
        super().__init__(Programs(programs), gates)
        self.paths, self.port = programs, self.ports["kube-apiserver"]
        self._token, self._authority = "admin-secret-token", self.folder / "ca.crt"
        self.certificate = self.folder / "server.crt", self.folder / "server.key"
        try:
            make_certificates(self.folder)
            openssl(self.folder, "genrsa -out apiserver.key 2048")
            self.cluster = {"server": self.url, "certificate-authority-data": self.inline("ca.crt")}
            self.start_server(*self._user_flags(), *(self._audit_flags() if audit else []), *flags)
            self.kubeconfig = self.kubeconfig_for("admin")
            if scheduler:
                self.start_scheduler()
        except BaseException:
            self.stop()
            raise

    def run_pods(self):
        """As kubelets would: start the pods that have a node, and end those that were deleted."""
        for item in self.list("Pod"):
            item["kind"] = "Pod"
            if "deletionTimestamp" in item["metadata"]:
                self.send(
                    "DELETE", f"{path_of(item)}/{item['metadata']['name']}?gracePeriodSeconds=0"
                )
            elif item["spec"].get("nodeName") and item["status"]["phase"] == "Pending":
                met = [{"type": each, "status": "True"} for each in ("PodScheduled", "Ready")]
                self.set_status(item, phase="Running", conditions=met)

    @contextmanager
    def kubelets(self):
        """For a command that waits for pods to start or end."""
        is_over = threading.Event()

        def work():
            while not is_over.wait(0.2):
                self.run_pods()

        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            try:
                yield
            finally:
                is_over.set()
        working.result()

    def _user_flags(self):
        tokens = [f"{user}-secret-token,{user},{user},{group}" for user, group in USERS.items()]
        (self.folder / "users.csv").write_text("\n".join(tokens))
        return [
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=users.csv",
            "--anonymous-auth=true",
            "--authorization-mode=RBAC",
        ]

    def _audit_flags(self):
        rules = [{"level": "Metadata", "users": ["reader", "carol", "nobody"]}, {"level": "None"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        return ["--audit-policy-file=audit.json", "--audit-log-path=audit.log"]

    def inline(self, name):
        return base64.b64encode((self.folder / name).read_bytes()).decode()

    def kubeconfig_for(self, user):
        path = self.folder / f"{user}.kubeconfig"
        return write_kubeconfig(path, self.cluster, {"token": f"{user}-secret-token"})

    def create(self, objects):
        def made(item):
            try:
                return self.call("POST", path_of(item), item)
            except plane.Refused as refusal:
                # Admission reads classes from a cache, which may be a moment behind.
                if "no PriorityClass with name" not in str(refusal):
                    raise
                time.sleep(1)
                return self.call("POST", path_of(item), item)

        return list(map(made, objects))

    def list(self, kind):
        return self.call("GET", find_kind(kind).path())["items"]

    def set_status(self, item, **status):
        path = f"{path_of(item)}/{item['metadata']['name']}/status"
        return self.call("PATCH", path, {"status": status})

    def kubectl(self, *arguments, input=None):
        command = [self.paths["kubectl"], f"--kubeconfig={self.kubeconfig}", *arguments]
        command.insert(1, f"--cache-dir={self.folder / 'kubectl-cache'}")
        done = subprocess.run(command, input=input, text=True, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, manifests, *flags):
        return self.kubectl("apply", "--validate=strict", *flags, "-f", "-", input=manifests)

    def audit_events(self):
        lines = (self.folder / "audit.log").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def remove(self, kind, selector=""):
        query = f"?gracePeriodSeconds=0&labelSelector={selector}"
        for path in {path_of(item | {"kind": kind}) for item in self.list(kind)}:
            self.call("DELETE", path + query)
        # With no controller manager, nothing else lifts a finalizer.
        for item in self.list(kind):
            if item["metadata"].get("deletionTimestamp") and item["metadata"].get("finalizers"):
                path = f"{path_of(item | {'kind': kind})}/{item['metadata']['name']}"
                self.call("PATCH", path, {"metadata": {"finalizers": []}})

    def remove_workloads(self, selector=""):
        self.remove("Pod", selector)
        self.remove("ResourceClaim", selector)

    def clear(self):
        self.remove_workloads()
        apart = ("Pod", "ResourceClaim", "Namespace", "PriorityClass", "ConfigMap")
        for kind in KINDS.values():
            if (
                kind.plural
                and kind is find_kind(kind.name)
                and kind.name not in apart
                and self.send("GET", kind.path()).status == 200
            ):
                self.remove(kind.name)
        for plural in ("clusterrolebindings", "clusterroles"):
            path = f"/apis/rbac.authorization.k8s.io/v1/{plural}"
            self.call("DELETE", f"{path}?labelSelector=!kubernetes.io/bootstrapping")
        for item in self.list("PriorityClass"):
            self.send("DELETE", f"{find_kind('PriorityClass').path()}/{item['metadata']['name']}")
        for item in self.list("Namespace"):
            path = f"/api/v1/namespaces/{item['metadata']['name']}"
            if not item["metadata"]["name"].startswith(("default", "kube-")):
                self.call("DELETE", path)
                self.call(
                    "PUT", f"{path}/finalize", {"metadata": {"name": item["metadata"]["name"]}}
                )
        return self
