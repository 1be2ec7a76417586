"""Other pods keep it off the nodes that have room."""

from collections.abc import Iterator

from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.reported import (
    by_scheduler,
    scheduler_phrases,
)
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.sentences import MOST_OBJECTS, few, pods_text
from ghostgpu.transform.fitting.lacks import lack_text
from ghostgpu.transform.workloads.owners import Named

_RULES = {
    "repel": "its anti-affinity bars it from a {} that has a pod that it selects",
    "repelled": "the anti-affinity of a running pod bars it from that pod's {}",
    "attract": "its affinity needs a pod that it selects in the same {}, and there is none",
    "spread": "its spread over {} would be too uneven",
}
_NO_LABEL = "they lack the label {}, which its rules about other pods go by"


@rule(
    "pod-affinity", gate="scheduler", advice="Make the rule a preference, or move the other pods."
)
def pod_affinity(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Affinity, anti-affinity or topology spread keeps it off the nodes with room."""
    yield from by_scheduler(scheduler_phrases(subject, "affinity"))
    if barred := subject.barred.get("pod-affinity"):
        peers = case.facts.peers[subject.number]
        reason = (_NO_LABEL if peers.lacks_label else _RULES[peers.kind]).format(peers.key)
        if peers.pods:
            reason += f" ({pods_text(peers.pods)})"
        yield Explanation(subject.barrier_text(barred, reason), peers.pods, subject.basis)


@rule("host-port", gate="scheduler", advice="Use another host port, or none.")
def host_port(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Another pod has its host port on the nodes with room."""
    yield from by_scheduler(scheduler_phrases(subject, "port"))
    if barred := subject.barred.get("host-port"):
        ports = {port for _, port in barred.lacks}
        keys = {
            pod.key
            for node in case.names(barred.nodes)
            for pod in case.pods_by_node.get(node, ())
            for each in pod.spec.host_ports
            if f"{each.host_port}/{each.protocol or 'TCP'}" in ports
        }
        holders = [Named("Pod", *key) for key in sorted(keys)]
        reason = f"it needs {few(list(map(lack_text, barred.lacks)))}"
        if holders:
            reason += f", which is held by {pods_text(holders)}"
        summary = subject.barrier_text(barred, reason)
        yield Explanation(summary, holders[:MOST_OBJECTS], subject.basis)
