"""The pod would fit but for a cordon or a taint."""

from collections import Counter
from collections.abc import Iterator

from ghostgpu.snapshot.wording import some
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import kubectl, still
from ghostgpu.transform.causes.facts import BarredNodes
from ghostgpu.transform.causes.fixes import Proposal, Shortfall, flags, toleration_patch
from ghostgpu.transform.causes.moves import RESERVED
from ghostgpu.transform.causes.reported import (
    by_scheduler,
    scheduler_phrases,
)
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.rules.health import is_of_health
from ghostgpu.transform.causes.sentences import few

_LEAVE = "Leave that as it is. Wait for the node, or add another."


def _unfit(barred: BarredNodes, case: Case) -> str:
    """A sentence, if none of those nodes may be touched."""
    states = [case.unfit_nodes.get(number) for number in barred.nodes]
    if not states or None in states or len(states) < barred.count:
        return ""
    told = " or ".join(sorted(set(map(str, states))))
    return f" That node is {told}." if barred.count == 1 else f" They are {told}."


def _cards_text(numbers: list[int], shortfall: Shortfall) -> str:
    rows = [row for each in shortfall.nodes.values() for row in each if row.node in numbers]
    units = Counter[str]()
    for row in rows:
        units.update({row.unit: row.free[row.unit]} if row.unit and row.unit in row.free else {})
    return "".join(f" That frees {n} {unit} for any pod." for unit, n in units.most_common(1))


def uncordon(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    if names := case.names(numbers := shortfall.enough("cordoned")):
        summary = f"Uncordon {some(names)}, once you know the reason for the cordon."
        targets = [f"node/{name}" for name in names]
        steps = [still(["spec", "unschedulable"], "true", *targets), kubectl("uncordon", *names)]
        summary += _cards_text(numbers, shortfall)
        yield Proposal(summary, steps, flags("--uncordon", names))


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
        yield _barrier(subject, case, barred, reason)


def _barrier(subject: Subject, case: Case, barred: BarredNodes, reason: str) -> Explanation:
    unfit = _unfit(barred, case)
    return Explanation(
        subject.barrier_text(barred, reason) + unfit,
        case.node_objects(barred),
        subject.basis,
        advice=_LEAVE if unfit else "",
        command=case.describe_node(barred.nodes),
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
    keys = sorted({key for _, key in _untolerated(shortfall, case)})
    if keys and RESERVED not in keys:
        lasting = "Add that to its template too."
        if shortfall.subject.pod.controller_kind == "Job":
            lasting = "A Job's template cannot be changed, so for later pods make the Job again."
        elif not shortfall.subject.pod.controller:
            lasting = ""
        yield Proposal(
            f"Tolerate {some(keys)}, if those nodes are meant for it. {lasting}".rstrip(),
            toleration_patch(shortfall, keys),
            flags("--tolerate", (f"{shortfall.target}:{key}" for key in keys)),
        )


def untaint(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    if taints := sorted(set(_untolerated(shortfall, case))):
        names, keys = (sorted(set(each)) for each in zip(*taints, strict=True))
        yield Proposal(
            f"Take {some(keys)} off {some(names)}."
            + (_cards_text(shortfall.enough("taint"), shortfall) or " That lets in any pod."),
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
        if any(t.key == RESERVED for n in barred.nodes for t in case.cluster.nodes[n].taints):
            reason += ", which one of ghostgpu's moves left when it was cut short"
        yield _barrier(subject, case, barred, reason)
