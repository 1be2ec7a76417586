"""Kueue itself, run beside a kwok twin with its webhooks on loopback."""

import base64
import json
import subprocess

import pytest
import yaml

from ghostgpu.replay.definitions import Webhook
from ghostgpu.replay.installing.parts import definitions_beside
from ghostgpu.replay.plane import free_port
from ghostgpu.snapshot.model.registry import Kind
from support.builders import DEMO, synthesised
from support.control_plane import find_program, make_certificates, wait_for
from support.probes import devices

GPU, CLIQUE = "nvidia.com/gpu", "nvidia.com/gpu.clique"


def definitions(manifests, url):
    for path in sorted(manifests.iterdir()):
        definition = yaml.load(path.read_text(), yaml.CSafeLoader)
        spec = definition["spec"]
        spec["versions"] = [version for version in spec["versions"] if version["storage"]]
        # With one version it is never called, but Kueue waits until it can put its CA here.
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"{url}/convert"}}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        yield definition


def webhook(url, authority):
    """The one that suspends a Job as it arrives."""
    server = {"url": f"{url}/mutate-batch-v1-job", "caBundle": authority}
    entry = Webhook("mutate", Kind("Job", "batch/v1", "jobs"), server).entry()
    api, kind = "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"
    return {"apiVersion": api, "kind": kind, "metadata": {"name": "kueue"}, "webhooks": [entry]}


@pytest.fixture
def install(simulator, needs, tmp_path):
    program, started = needs(find_program("kueue"), "kueue"), []
    manifests, port = definitions_beside(program, "kueue"), free_port()
    url = f"https://127.0.0.1:{port}"

    def start(steps):
        make_certificates(tmp_path)
        for suffix in ("crt", "key"):
            (tmp_path / f"server.{suffix}").rename(tmp_path / f"tls.{suffix}")
        secret = {"name": "kueue-webhook-server-cert", "namespace": "kueue-system"}
        simulator.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kueue-system"}},
            {"apiVersion": "v1", "kind": "Secret", "metadata": secret},
            *definitions(manifests, url),
        )
        simulator("kubectl --context kwok-kwok wait --for=condition=Established crds --all")
        config = {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(tmp_path)},
            "leaderElection": {"leaderElect": False},
            "integrations": {"frameworks": ["batch/job"]},
            "featureGates": {"VisibilityOnDemand": False},
        }
        for step in steps[1:]:
            config |= yaml.safe_load(step.partition("needs: ")[2])
        (tmp_path / "kueue.json").write_text(json.dumps(config))
        with (tmp_path / "kueue.log").open("w") as log:
            command = [program, "--config=kueue.json"]
            started.append(subprocess.Popen(command, env=simulator.env, stdout=log, stderr=log))
        (tmp_path / ".kwok" / "kueue.pid").write_text(str(started[0].pid))

        def is_serving():
            log = (tmp_path / "kueue.log").read_text()
            assert started[0].poll() is None, log
            return "Serving webhook server" in log

        wait_for(is_serving, "Kueue")
        simulator.assert_only_loopback()
        authority = base64.b64encode((tmp_path / "ca.crt").read_bytes()).decode()
        simulator.apply(webhook(url, authority))

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def queued(simulator, install, minor, job):
    def load(file):
        flags = (
            f"--target kwok --target kueue --target stages --run-time 1h --kube-version 1.{minor}"
        )
        simulator.follow(simulator(f"ghostgpu render {file} {flags} > twin.yaml").stderr, install)

        def hosts(name, pods, *limits, **more):
            """The nodes of its pods, or None if it is refused. It is never finished."""
            made = job(
                name, pods, *limits, labels={"kueue.x-k8s.io/queue-name": "ghostgpu"}, **more
            )
            simulator.apply(made)
            if wait_for(lambda: decision(name), f"a decision on {name}")["status"] != "True":
                return None

            def bound():
                found = [
                    each["spec"].get("nodeName")
                    for each in simulator.get(f"pods -l job-name={name}")
                ]
                return len(found) == pods and all(found) and found

            return wait_for(bound, f"the pods of {name}")

        return hosts

    def decision(name):
        for each in simulator.get("workloads"):
            if each["metadata"]["ownerReferences"][0]["name"] == name:
                conditions = each.get("status", {}).get("conditions", ())
                return next((c for c in conditions if c["type"] == "QuotaReserved"), None)
        return None

    return load


def cliques(simulator, hosts):
    labels = {
        each["metadata"]["name"]: each["metadata"]["labels"] for each in simulator.get("nodes")
    }
    return {labels[host][CLIQUE] for host in hosts}


def test_a_device_plugin_pool_has_its_real_quota_and_keeps_a_gang_in_a_clique(queued, simulator):
    hosts = queued(DEMO)
    h100 = {"nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}
    assert len(hosts("all", 63, {GPU: 1}, **h100)) == 63
    assert hosts("one-more", 1, {GPU: 1}, **h100) is None

    required = {"annotations": {"kueue.x-k8s.io/podset-required-topology": CLIQUE}}
    assert len(cliques(simulator, hosts("gang", 8, {GPU: 4}, **required))) == 1
    assert hosts("too-wide", 10, {GPU: 4}, **required) is None


def test_a_dra_pool_has_its_real_quota_and_keeps_a_gang_in_a_clique(queued, simulator, tmp_path):
    pool = {"card": "gb200", "gpus_per_node": 4, "nodes": 8, "nvlink_domain_size": 4}
    synthesised(tmp_path, pool | {"driver": "dra"})
    hosts = queued("synth.parquet")
    template = {"spec": {"devices": devices("gpu.nvidia.com", 4)}}
    head = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate"}
    simulator.apply(head | {"metadata": {"name": "four"}, "spec": template})

    first, second = (hosts(name, 4, claim="four") for name in ("first", "second"))
    assert len({*first, *second}) == 8
    assert len(cliques(simulator, first)) == len(cliques(simulator, second)) == 1
    assert hosts("one-more", 1, claim="four") is None
