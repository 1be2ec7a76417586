"""The nodes that would do are unwell, or some of their cards are."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.phrases import Phrase
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.facts import BarredNodes
from ghostgpu.transform.causes.reported import by_scheduler, scheduler_phrases
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.sentences import few

_DOWN = ("not-ready", "unreachable")


def _taints(barred: BarredNodes) -> list[str]:
    """Less those that only say again that a node is NotReady."""
    texts = (names[0] for code, *names in barred.lacks if code == "taint")
    return [each for each in texts if not any(f"/{state}" in each for state in _DOWN)]


def is_of_health(phrase: Phrase) -> bool:
    return any(state in name for name in phrase.names for state in (*_DOWN, "pressure"))


@rule(
    "unhealthy-cards",
    gate="node",
    advice="Look for Xid errors in the node's kernel log and in its device plugin's log.",
    explains={"not-advertised"},
)
def unhealthy_cards(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Cards have left allocatable, are fewer than the node should have, or are tainted."""
    if not (barred := subject.barred.get("unhealthy-cards")):
        return
    nodes, sentences = case.nodes_text(barred), []
    if barred.expected is not None:
        left, lost = (f"Only {barred.offered}", "the rest") if barred.offered else ("None", "they")
        sentences.append(
            f"{left} of the {barred.expected} {barred.unit} on {nodes} can be allocated: "
            f"{lost} are unhealthy, or have dropped out."
        )
    if taints := _taints(barred):
        sentences.append(f"The taint {few(taints)} marks the cards of {nodes} as unwell.")
    command = case.describe_node(barred.nodes)
    yield Explanation(" ".join(sentences), case.node_objects(barred), subject.basis, "", command)


@rule("node-not-ready", gate="node", advice="Read the node's conditions.")
def node_not_ready(subject: Subject, case: Case) -> Iterator[Explanation]:
    """The nodes that would do are NotReady, or under pressure."""
    yield from by_scheduler(list(filter(is_of_health, scheduler_phrases(subject, "taint"))))
    if barred := subject.barred.get("node-not-ready"):
        states = [f"tainted {each}" for each in _taints(barred)]
        if ["not-ready"] in barred.lacks or not states:
            states.insert(0, "NotReady")
        yield Explanation(
            f"{case.nodes_text(barred)} would do, "
            f"but {'is' if barred.count == 1 else 'are'} {' or '.join(states)}.",
            case.node_objects(barred),
            subject.basis,
            command=case.describe_node(barred.nodes),
        )
