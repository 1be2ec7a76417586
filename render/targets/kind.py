"""A kind cluster config with a few labelled workers for each pool."""

from typing import NamedTuple

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.targets import Output, Target
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.transform.cluster.marks import POOL_LABEL
from ghostgpu.transform.cluster.objects import ZONE, Node
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.twin.building import Twin

CLUSTER = "ghostgpu"
_WORKERS_PER_POOL = 2
_RESERVED_DOMAINS = ("kubernetes.io", "k8s.io")
_OPEN_DOMAINS = ("node.kubernetes.io", "kubelet.kubernetes.io")
_OPEN_KEYS = (ZONE, "topology.kubernetes.io/region", "beta.kubernetes.io/instance-type")
_HOST_LABELS = [
    f"{prefix}kubernetes.io/{name}"
    for prefix in ("", "beta.")
    for name in ("hostname", "os", "arch")
]


class Worker(NamedTuple):
    name: str
    pool: Pool
    node: Node
    labels: dict[str, str]


def render(twin: Twin, options: RenderOptions) -> Output:
    workers, findings = choose_workers(twin, options)
    nodes = [
        {
            "role": "worker",
            "labels": {k: v for k, v in worker.labels.items() if _kubelet_may_set(k)},
        }
        for worker in workers
    ]
    config = {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "name": CLUSTER,
        "nodes": [{"role": "control-plane"}, *nodes],
    }
    hint = "After `kind create cluster --config`, give the workers GPUs with --target kind-nodes."
    return Output([config], findings, [hint])


def choose_workers(twin: Twin, options: RenderOptions) -> tuple[list[Worker], list[Finding]]:
    """Named as kind will name them. Each is a container, so only --scale asks for more."""
    workers: list[Worker] = []
    findings = []
    for pool, nodes in twin.pools:
        if pool.gpus_per_node and pool.vendor not in ("nvidia", "amd"):
            message = "kind workers are made for NVIDIA and AMD pools only. Use --target kwok."
            findings.append(warning("pool-left-out", message, pool.name, len(nodes)))
            continue
        serving = sorted(nodes, key=lambda node: not node.in_service)
        chosen = serving if options.scale else serving[:_WORKERS_PER_POOL]
        if len(chosen) < len(nodes):
            message = f"Only {len(chosen)} workers are made. Ask for another number with --scale."
            findings.append(note("kind-sampled", message, pool.name, len(nodes)))
        for node in chosen:
            labels = {key: value for key, value in node.labels.items() if key not in _HOST_LABELS}
            name = f"{CLUSTER}-worker{len(workers) + 1 if workers else ''}"
            workers.append(Worker(name, pool, node, {POOL_LABEL: pool.name} | labels))
    if not workers:
        raise GhostgpuError(
            "kind needs an NVIDIA or AMD pool, and there is none.", "Use --target kwok."
        )
    return workers, findings


def _kubelet_may_set(key: str) -> bool:
    """One refused label stops the kubelet, and with it the whole cluster's creation."""
    domain = f".{key.rpartition('/')[0]}"

    def is_under(domains: tuple[str, ...]) -> bool:
        return domain.endswith(tuple(f".{each}" for each in domains))

    return not is_under(_RESERVED_DOMAINS) or is_under(_OPEN_DOMAINS) or key in _OPEN_KEYS


TARGET = Target(render, alone_because="prints a kind config, which kubectl cannot apply")
