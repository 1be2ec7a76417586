"""No node could take the pod even if it were empty, as the pod is written."""

from collections.abc import Iterator

from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import kubectl
from ghostgpu.transform.causes.fixes import Proposal, Shortfall, flags
from ghostgpu.transform.causes.reported import (
    by_scheduler,
    scheduler_phrases,
)
from ghostgpu.transform.causes.room import ask_for_less
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.sentences import amount_text, few, quantity_text
from ghostgpu.transform.cluster.objects import HOSTNAME
from ghostgpu.transform.fitting.lacks import lack_text


@rule("selector", gate="scheduler", advice="Fix the selector, or add nodes that match it.")
def selector(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Its node selector or node affinity matches no node with such cards."""
    found = scheduler_phrases(subject, "selector")
    yield from by_scheduler([each for each in found if each.meaning == "selector"])
    if not (barred := subject.barred.get("selector")):
        return
    lacks = sorted(map(lack_text, barred.lacks or [["name"]]))
    summary = f"Its selector or affinity matches no node with such cards: they lack {few(lacks)}."
    if key := barred.key:
        nodes = (case.cluster.nodes[number] for number in case.facts.stack_faults_by_node)
        values = sorted({node.labels[key] for node in nodes if key in node.labels})
        if values and key != HOSTNAME:
            summary += f" They have {key}={few(values)}."
    command = kubectl("get", "nodes", *(["-L", key] if key else []))
    yield Explanation(summary, basis=subject.basis, command=command)


def rename_resource(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
    requests = shortfall.subject.pod.spec.requests
    offers = (
        (unit, row.unit)
        for row in shortfall.nodes.get("wrong-resource", ())
        for unit in row.units or ()
        if "/" in unit and row.unit and row.unit in requests
    )
    # Of MIG profiles the largest is nearest to a card.
    if best := max(offers, default=None):
        new, old = best
        changes = [f"{shortfall.target}:{old}=0", f"{shortfall.target}:{new}={requests[old]}"]
        yield Proposal(f"Ask for {new} in place of {old}.", changes=flags("--request", changes))


@rule(
    "wrong-resource",
    gate="scheduler",
    advice="Ask for them by the name under which they are offered.",
    fixes=[rename_resource],
)
def wrong_resource(subject: Subject, case: Case) -> Iterator[Explanation]:
    """The cards are offered as MIG profiles, under a shared or another vendor's name, or by DRA."""
    if barred := subject.barred.get("wrong-resource"):
        offers = [each if "/" in each else f"{each} (DRA)" for each in barred.offers]
        yield Explanation(
            f"It asks for {barred.unit}, which no node that it may use offers. "
            f"The cards on {case.nodes_text(barred)} are offered as {few(offers or ['nothing'])}.",
            basis=subject.basis,
            command=case.describe_node(barred.nodes),
        )


@rule(
    "too-large",
    gate="scheduler",
    advice="Ask for less, remembering that the containers of a pod add up, or add larger nodes.",
    fixes=[ask_for_less],
)
def too_large(subject: Subject, case: Case) -> Iterator[Explanation]:
    """No node could hold the pod, or the fleet all its pods, even if empty."""
    if "too-large" in subject.barred:
        short = case.facts.short_resources[subject.number, "too-large"]
        sizes = "; and for ".join(
            f"{quantity_text(each.resource, each.wanted)}, "
            f"where the most is {amount_text(each.resource, each.most_offered)}"
            for each in sorted(short, key=lambda each: -each.count)
        )
        summary = f"No node that it may use could hold it even if empty. It asks for {sizes}."
        yield Explanation(summary, basis=subject.basis)
    if subject.fits_in_part and subject.nearest and not subject.nearest.is_in_use:
        yield Explanation(
            f"Only {subject.verdict.copies} of its {subject.pods} pods fit, "
            "even with the nodes that it may use empty.",
            advice="Ask for fewer pods, or add nodes.",
        )
