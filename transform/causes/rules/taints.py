"""The pod would fit but for a cordon or a taint."""

from collections.abc import Iterator

from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.facts import BarredNodes
from ghostgpu.transform.causes.moves import RESERVED
from ghostgpu.transform.causes.opening import tolerate, uncordon, untaint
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
