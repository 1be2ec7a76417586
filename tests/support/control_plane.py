"""A real etcd, kube-apiserver and kube-scheduler on loopback."""

import base64
import fcntl
import json
import os
import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import urllib3

ROOT = Path(__file__).parents[2]
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kubectl")
PACKAGES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd")
ALL_GATES = (
    "DRAPartitionableDevices=true,DRADeviceTaints=true,DRAConsumableCapacity=true,"
    "DRAExtendedResource=true"
)
USERS = {"admin": "system:masters", "reader": "system:masters", "nobody": "none"}
DRA = "/apis/resource.k8s.io/v1"
COLLECTIONS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
    "ResourceSlice": f"{DRA}/resourceslices",
    "DeviceClass": f"{DRA}/deviceclasses",
    "ResourceClaim": f"{DRA}/namespaces/default/resourceclaims",
}


def find_programs():
    """Their paths by name, or None if they are missing and cannot be installed."""
    prefix = ROOT / ".cache" / "control-plane"
    places = [os.environ.get("KUBEBUILDER_ASSETS"), None, str(prefix / "bin")]
    prefix.parent.mkdir(exist_ok=True)
    with (prefix.parent / "control-plane.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for place in places:
            found = {name: shutil.which(name, path=place) for name in PROGRAMS}
            if all(found.values()):
                return found
        installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if not installer:
            return None
        channel = ["--override-channels", "-c", "conda-forge"]
        command = [installer, "create", "-y", "-q", "-p", prefix, *channel, *PACKAGES]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            return None
    return {name: str(prefix / "bin" / name) for name in PROGRAMS}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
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


class ControlPlane:
    def __init__(self, programs, folder, *, gates="", scheduler=True, audit=True, flags=()):
        self.programs, self.folder, self._processes = programs, Path(folder), []
        make_certificates(self.folder)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.cluster = {"server": self.url, "certificate-authority-data": self.inline("ca.crt")}
        self.kubeconfig = self.kubeconfig_for("admin")
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.http = urllib3.PoolManager(ssl_context=context, maxsize=8, timeout=120, retries=False)
        gate_flags = [f"--feature-gates={gates}"] if gates else []
        try:
            self._start_server([*gate_flags, *flags, *(self._audit_flags() if audit else [])])
            if scheduler:
                self._start(
                    "kube-scheduler",
                    f"--kubeconfig={self.kubeconfig}",
                    "--leader-elect=false",
                    "--secure-port=0",
                    "--kube-api-qps=1000",
                    "--kube-api-burst=1000",
                    *gate_flags,
                )
        except BaseException:
            self.stop()
            raise

    def _audit_flags(self):
        rules = [{"level": "Metadata", "users": ["reader", "carol", "nobody"]}, {"level": "None"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        return ["--audit-policy-file=audit.json", "--audit-log-path=audit.log"]

    def _start_server(self, flags):
        etcd = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
        )
        tokens = [f"{user}-secret-token,{user},{user},{group}" for user, group in USERS.items()]
        (self.folder / "tokens.csv").write_text("\n".join(tokens))
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=ca.crt",
            "--service-account-signing-key-file=ca.key",
            "--service-account-issuer=https://issuer.test",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--runtime-config=resource.k8s.io/v1alpha3=true",
            *flags,
        )
        wait_for(self._is_ready, f"kube-apiserver; its log is in {self.folder}")

    def _is_ready(self):
        assert all(process.poll() is None for process in self._processes), self.folder
        try:
            paths = ("/readyz", "/api/v1/namespaces/default")
            return all(self.send("GET", path).status == 200 for path in paths)
        except urllib3.exceptions.HTTPError:
            return False

    def _start(self, program, *flags):
        with (self.folder / f"{program}.log").open("w") as log:
            command = [self.programs[program], *flags]
            self._processes.append(
                subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
            )

    def stop(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def inline(self, name):
        return base64.b64encode((self.folder / name).read_bytes()).decode()

    def kubeconfig_for(self, user):
        path = self.folder / f"{user}.kubeconfig"
        return write_kubeconfig(path, self.cluster, {"token": f"{user}-secret-token"})

    def send(self, method, path, body=None):
        headers = {"Authorization": "Bearer admin-secret-token"}
        return self.http.request(method, self.url + path, json=body, headers=headers)

    def call(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status < 300, response.data
        return response.json()

    def create(self, objects):
        for item in objects:
            self.call("POST", COLLECTIONS[item["kind"]], item)

    def list(self, kind):
        return self.call("GET", COLLECTIONS[kind])["items"]

    def kubectl(self, *arguments, input=None):
        command = [self.programs["kubectl"], f"--kubeconfig={self.kubeconfig}", *arguments]
        command.insert(1, f"--cache-dir={self.folder / 'kubectl-cache'}")
        done = subprocess.run(command, input=input, text=True, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, manifests, *flags):
        return self.kubectl("apply", "--validate=strict", *flags, "-f", "-", input=manifests)

    def audit_events(self):
        lines = (self.folder / "audit.log").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def remove_workloads(self, selector=""):
        query = f"?gracePeriodSeconds=0&labelSelector={selector}"
        self.call("DELETE", COLLECTIONS["Pod"] + query)
        self.call("DELETE", COLLECTIONS["ResourceClaim"] + query)
        # With no controller manager, nothing else lifts the scheduler's finalizer.
        for claim in self.list("ResourceClaim"):
            if claim["metadata"].pop("deletionTimestamp", None):
                claim["metadata"]["finalizers"] = []
                path = f"{COLLECTIONS['ResourceClaim']}/{claim['metadata']['name']}"
                self.call("PUT", path, claim)

    def clear(self):
        self.remove_workloads()
        self.call("DELETE", "/api/v1/namespaces/ghostgpu-occupied/pods?gracePeriodSeconds=0")
        for kind in ("ResourceSlice", "DeviceClass", "Node"):
            self.call("DELETE", COLLECTIONS[kind])
        return self
