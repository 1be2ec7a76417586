"""What is on and around the nodes: holders, the GPU stack and Karpenter's pools."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ghostgpu.snapshot.model.dra import Claim
from ghostgpu.snapshot.model.fleet import NodeUsage
from ghostgpu.snapshot.model.karpenter import NODE_POOL_LABEL, NodeClaim, NodePool
from ghostgpu.snapshot.model.pods import ContainerState, PastedPod, Pod, RejectedPod
from ghostgpu.snapshot.model.stack import stack
from ghostgpu.snapshot.quantity import amount, wholes
from ghostgpu.snapshot.wording import counted
from ghostgpu.transform.causes.wants import accelerator
from ghostgpu.transform.cluster.objects import INSTANCE_TYPE, Cluster
from ghostgpu.transform.hardware.tables import instance_types
from ghostgpu.transform.workloads.owners import Named, Owners
from ghostgpu.transform.workloads.shares import KAI, kai_ask, systems

_Row = dict[str, Any]


def holder_rows(cluster: Cluster, owners: Owners) -> Iterator[_Row]:
    """A DRA device's unit is its driver, and a host port's is `port/protocol`."""
    numbers = cluster.node_numbers()
    devices: dict[tuple[str, str], Counter[str]] = {}
    for claim in cluster[Claim]:
        for pod_name in claim.reserved_for[:1]:
            held = devices.setdefault((claim.key[0], pod_name), Counter())
            held.update(each.driver for each in claim.allocated if not each.admin_access)
    for pod in cluster.pods:
        if (
            node := numbers.get(pod.node or pod.nominated_node)
        ) is None or pod.part == "reservation":
            continue
        units = {
            name: float(amount(n)) for name, n in pod.spec.requests.items() if accelerator(name)
        }
        units |= devices.get(pod.key, {}) if pod.claims else {}
        units |= {f"{each.host_port}/{each.protocol or 'TCP'}": 1 for each in pod.spec.host_ports}
        if ask := pod.shares and kai_ask(pod):
            memory = amount(cluster.nodes[node].labels.get("nvidia.com/gpu.memory"))
            share = ask.memory_mib / memory if ask.memory_mib and memory else ask.percent / 100
            units[systems()[KAI].count] = round(ask.cards * float(share), 2)
        for unit, count in units.items():
            yield {
                "node": node,
                "unit": unit,
                "units": count,
                "namespace": pod.namespace,
                "name": pod.name,
                "workload": owners.workload(pod),
                "family": owners.family(pod),
                "controller": pod.controller,
                "created": pod.created,
                "is_leaving": pod.is_terminating,
                "is_nominated": not pod.node,
            }


def container_text(state: ContainerState) -> str:
    """To follow "is"."""
    ended = "out of memory" if state.exit_reason == "OOMKilled" else f"exit {state.exit_code}"
    history = [counted(state.restarts, "restart")] * bool(state.restarts) + [ended] * bool(
        state.exit_code
    )
    if state.state == "running":
        doing = "still in an init container" if state.is_init else "running but not ready"
    else:
        doing = f"in {state.reason}" if state.reason not in ("", "other") else state.state
    return f"{doing} ({', '.join(history)})" if history else doing


def stack_rows(cluster: Cluster) -> Iterator[_Row]:
    numbers, parts = (
        cluster.node_numbers(),
        {p.name: (n, p.title) for n, p in enumerate(stack().parts)},
    )
    for pod in cluster.all_pods:
        if not pod.part or isinstance(pod, RejectedPod):
            continue
        required = pod.spec.node_affinity.required
        pins = (
            name
            for t in (required.node_selector_terms if required else ())
            for f in t.match_fields
            for name in f.values
        )
        node, stopped = pod.node or next(pins, ""), pod.stopped
        # A table does not name the container, but these parts have no init container of their own.
        is_waiting = bool(
            stopped and stopped.is_init and pod.form == "listed" and pod.part != "driver"
        )
        waits_for = stack().checks.get(stopped.name, "driver" * is_waiting) if stopped else ""
        yield {
            "node": numbers.get(node),
            "node_name": node,
            "namespace": pod.namespace,
            "name": pod.name,
            "part": pod.part,
            "step": parts[pod.part][0],
            "title": parts[pod.part][1],
            "trouble": container_text(stopped) if stopped else None if pod.node else "Pending",
            "container": stopped and stopped.name,
            "has_restarted": bool(stopped and stopped.restarts),
            "waits_for": parts[waits_for][1] if waits_for else None,
        }


def nodes_with_all_pods(cluster: Cluster) -> list[_Row]:
    """Only there does it mean anything that a pod is missing."""
    listed = Counter(pod.node for pod in cluster[PastedPod])
    described = {
        u.node for u in cluster[NodeUsage] if listed[u.node] >= amount(u.requests.get("pods")) > 0
    }
    is_whole = cluster.was_listed(Pod)
    return [
        {"node": n} for n, node in enumerate(cluster.nodes) if is_whole or node.name in described
    ]


def node_pool_rows(cluster: Cluster, owners: Owners) -> Iterator[_Row]:
    for pool in cluster[NodePool]:
        name, needs = pool.metadata.name, pool.spec.template.spec.requirements
        named = [
            value
            for each in needs
            if (each.key, each.operator) == (INSTANCE_TYPE, "In")
            for value in each.values
        ]
        types = [instance_types().get(each.lower()) for each in named]
        claims = [
            each for each in cluster[NodeClaim] if each.metadata.labels.get(NODE_POOL_LABEL) == name
        ]
        failed = (c for each in claims for c in each.status.conditions if c.status != "True")
        said = [text for c in failed for text in c.phrases]
        for each in claims:
            events = owners.events.get(Named("NodeClaim", None, each.metadata.name), ())
            said += (text for event in events for text in event.phrases)
        yield {
            "name": name,
            "limits": wholes(pool.spec.limits),
            "used": wholes(pool.status.resources),
            "most_cards": max((each.cards or 0 for each in types if each), default=None)
            if all(types)
            else None,
            "has_cards": any(types)
            or any(map(accelerator, pool.spec.limits))
            or any("gpu" in each.key for each in needs),
            "is_ready": not any(
                (c.type, c.status) == ("Ready", "False") for c in pool.status.conditions
            ),
            "claims": [each.metadata.name for each in claims],
            "said": said,
        }
