"""The pod would fit but for a cordon or a taint."""

from collections.abc import Iterator

from ghostgpu.snapshot.wording import some
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import kubectl
from ghostgpu.transform.causes.fixes import Proposal, Shortfall, flags, toleration_patch
from ghostgpu.transform.causes.reported import (
    by_scheduler,
    scheduler_phrases,
)
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.rules.health import is_of_health
from ghostgpu.transform.causes.sentences import few


def uncordon(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    if names := case.names(shortfall.enough("cordoned")):
        summary = f"Uncordon {some(names)}, once you know the reason for the cordon."
        yield Proposal(summary, [kubectl("uncordon", *names)], flags("--uncordon", names))


@rule(
    "cordoned",
    gate="scheduler",
    advice="Uncordon a node, once you know why it was cordoned.",
    explains={"cards-held", "fragmented"},
    fixes=[uncordon],
)
def cordoned(subject: Subject, case: Case) -> Iterator[Explanation]:
    """It would fit but for a cordon."""
    yield from by_scheduler(scheduler_phrases(subject, "cordon"))
    if barred := subject.barred.get("cordoned"):
        reason = "that node is cordoned" if barred.count == 1 else "they are cordoned"
        yield Explanation(
            subject.barrier_text(barred, reason),
            case.node_objects(barred),
            subject.basis,
            command=kubectl("uncordon", *case.names(barred.nodes[:1])),
        )


def _untolerated(shortfall: Shortfall, case: Case) -> list[tuple[str, str]]:
    """Nodes and keys."""
    tolerations = shortfall.subject.pod.spec.tolerations
    return [
        (node.name, taint.key)
        for node in (case.cluster.nodes[number] for number in shortfall.enough("taint"))
        for taint in node.taints
        if taint.effect != "PreferNoSchedule" and not any(t.tolerates(taint) for t in tolerations)
    ]


def tolerate(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    if keys := sorted({key for _, key in _untolerated(shortfall, case)}):
        yield Proposal(
            f"Tolerate {some(keys)}, if those nodes are meant for it, in its template too.",
            toleration_patch(shortfall, keys),
            flags("--tolerate", (f"{shortfall.target}:{key}" for key in keys)),
        )


def untaint(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    if taints := sorted(set(_untolerated(shortfall, case))):
        names, keys = (sorted(set(each)) for each in zip(*taints, strict=True))
        yield Proposal(
            f"Take {some(keys)} off {some(names)}, which lets in every other pod too.",
            [kubectl("taint", "node", name, f"{key}-") for name, key in taints],
            flags("--untaint", (f"{name}:{key}" for name, key in taints)),
        )


@rule(
    "taint",
    gate="scheduler",
    advice="Add the toleration, if those nodes are meant for it.",
    fixes=[tolerate, untaint],
)
def taint(subject: Subject, case: Case) -> Iterator[Explanation]:
    """It would fit but for a taint."""
    yield from by_scheduler([p for p in scheduler_phrases(subject, "taint") if not is_of_health(p)])
    if barred := subject.barred.get("taint"):
        reason = f"it does not tolerate the taint {few([text for _, text in barred.lacks])}"
        yield Explanation(
            subject.barrier_text(barred, reason),
            case.node_objects(barred),
            subject.basis,
            command=case.describe_node(barred.nodes),
        )
