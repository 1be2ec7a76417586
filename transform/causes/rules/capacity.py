"""The cluster as a whole lacks such cards, and none are being added."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.karpenter import NodePool
from ghostgpu.snapshot.model.phrases import Phrase
from ghostgpu.snapshot.quantity import wholes
from ghostgpu.snapshot.wording import counted
from ghostgpu.transform.causes.blocks import explained_block
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import kubectl
from ghostgpu.transform.causes.evidence import phrases_of
from ghostgpu.transform.causes.gpu_requests import GpuRequest, accelerator, gpu_request
from ghostgpu.transform.causes.reported import by_scheduler, scheduler_phrases
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.sentences import objects, quantity_text
from ghostgpu.transform.cluster.objects import INSTANCE_TYPE
from ghostgpu.transform.hardware.tables import instance_types
from ghostgpu.transform.workloads.owners import Named

_REFUSALS = ("NotTriggerScaleUp", "FailedScaleUp", "InsufficientCapacityError", "NodeClassNotReady")
# The one that is nearest to a new node comes first.
_HINDRANCES = {
    "scale-cloud-quota": "the cloud's quota is used up ({})",
    "scale-cloud-stock": "the cloud has no stock ({})",
    "scale-no-offering": "the cloud has no stock",
    "scale-at-most": "the group or pool is at its maximum",
    "scale-backoff": "it is backing off after a scale-up that failed",
    "scale-no-dra": "it does not support DRA claims",
    "scale-no-type": "no instance type that it may use fits the pod",
    "scale-mismatch": "the pod's selectors or tolerations rule out its pools",
}


@rule(
    "no-gpu-node",
    gate="scheduler",
    advice="Add a node with cards. If one has some, install its driver and device plugin.",
)
def no_gpu_node(subject: Subject, case: Case) -> Iterator[Explanation]:
    """No node offers such cards, or has a label, taint or instance type that suggests them."""
    yield from by_scheduler(scheduler_phrases(subject, "no-nodes"))
    if subject.is_placed or subject.request is None or subject.nearest:
        return
    if subject.sees_all_nodes:
        cards = gpu_request(subject.pod)
        summary = (
            f"None of the {counted(len(case.cluster.nodes), 'node')} offers "
            f"{cards.resource if cards else 'such devices'}, or shows a sign of a card in its "
            "labels, taints or instance type."
        )
        if any(each.pod.part == "device-plugin" for each in case.troubled_stack):
            summary += " The device plugin is failing, as it does on a node that has no card."
        yield Explanation(summary, command=kubectl("get", "nodes", "-L", INSTANCE_TYPE))


@rule("queue-too-small", gate="queue", advice="Ask for less, or use a larger queue.")
def cluster_too_small(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Volcano does not let it in, because it asks for more than the cluster has."""
    return explained_block(subject, "queue-too-small", is_soft=True)


@rule("queue-full", gate="queue", advice="Wait for a holder to end, or stop one.")
def cluster_full(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Volcano does not let it in, because the cluster or its queue's share of it is in use."""
    return explained_block(subject, "queue-full", is_soft=True)


def _types_of(pool: NodePool) -> list[int | None]:
    """The cards of each instance type that it names, or None for one that is not known."""
    needs = pool.spec.template.spec.requirements
    listed = (each.values for each in needs if (each.key, each.operator) == (INSTANCE_TYPE, "In"))
    known = (instance_types().get(name.lower()) for names in listed for name in names)
    return [(each.cards or 0) if each else None for each in known]


def _has_cards(pool: NodePool) -> bool:
    return (
        any(each is not None for each in _types_of(pool))
        or any(map(accelerator, pool.spec.limits))
        or any("gpu" in each.key for each in pool.spec.template.spec.requirements)
    )


def _pool_hindrance(pool: NodePool, cards: GpuRequest | None, case: Case) -> str | None:
    limits, used, sizes = wholes(pool.spec.limits), wholes(pool.status.resources), _types_of(pool)
    if cards and cards.resource in limits:
        taken, most = used.get(cards.resource, 0), limits[cards.resource]
        if taken + cards.wanted > most:
            return f"it has {taken} of its limit of {quantity_text(cards.resource, most)}"
    if any(name in used and used[name] >= most for name, most in limits.items()):
        return "it is at its limits"
    if cards and cards.role == "unit" and sizes and None not in sizes:
        largest = max(each or 0 for each in sizes)
        if largest < cards.wanted:
            return f"its largest instance type has {counted(largest, 'card')}"
    if any((each.type, each.status) == ("Ready", "False") for each in pool.status.conditions):
        return "it is not Ready"
    claims = case.links.claims_of(Named("NodePool", None, pool.key[1]))
    said = phrases_of(each for claim in claims for each in case.links.about(claim))
    failures = (each for each in said if each.meaning.startswith("scale-"))
    return next((f"its NodeClaims fail: {each.text}" for each in failures), None)


def _reason_text(found: list[Phrase]) -> str:
    for meaning, text in _HINDRANCES.items():
        if phrase := next((each for each in found if each.meaning == meaning), None):
            return text.format(phrase.text)
    if told := [each.text for each in found if each.meaning != "nodes"]:
        return f"no group's template fits the pod ({', '.join(told)})"
    return "it gives no reason that ghostgpu knows"


@rule(
    "no-scale-up",
    gate="scheduler",
    advice="Read what the autoscaler said, and change the group, pool or quota that it names.",
    explains={"no-gpu-node", "selector", "wrong-resource"},
)
def no_scale_up(subject: Subject, case: Case) -> Iterator[Explanation]:
    """An autoscaler will not or cannot add a node, by its own word or by its NodePools' limits."""
    if subject.is_placed:
        return
    remarks = subject.evidence.with_reason(*_REFUSALS)
    remarks += (r for r in subject.evidence.with_reason("FailedScheduling") if not r.is_verdict)
    cards, hindrances = gpu_request(subject.pod), {}
    if (cards or subject.pod.claims) and not (subject.has_room or subject.is_held_back):
        pools = filter(_has_cards, case.cluster[NodePool])
        hindrances = {pool.key[1]: _pool_hindrance(pool, cards, case) for pool in pools}
    are_all_hindered = bool(hindrances) and all(hindrances.values())
    if not (remarks or are_all_hindered):
        return
    found, summary = phrases_of(remarks), "Karpenter adds no node."
    if remarks:
        is_karpenter = any(r.source == "karpenter" or r.about.kind == "NodeClaim" for r in remarks)
        who = "Karpenter" if is_karpenter else "The autoscaler"
        summary = f"{who} adds no node: {_reason_text(found)}."
    summary += "".join(f" NodePool {n} cannot: {why}." for n, why in hindrances.items() if why)
    named = [each.names[0] for each in found if each.meaning == "scale-pool"]
    yield Explanation(
        summary,
        objects("NodePool", None, named or hindrances),
        "observed" if are_all_hindered else "reported",
        command=subject.on_pod("describe"),
        cites=[each for each in remarks if each.phrases],
    )
