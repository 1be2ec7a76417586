"""The pod has a node, and the kubelet has refused it or not yet started it."""

from collections.abc import Iterator

from ghostgpu.snapshot.dumps.tables import SOME_NODE
from ghostgpu.snapshot.model.phrases import OTHER
from ghostgpu.snapshot.model.pods import ContainerState
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.evidence import Remark, phrases_of
from ghostgpu.transform.causes.rule import Explanation, rule
from ghostgpu.transform.causes.stack import container_text
from ghostgpu.transform.workloads.owners import Named

_BEFORE_THE_NODE = ("Schedul", "Scale", "Nominated", "Filtering")
_FAILURES = {
    "FailedAttachVolume": "waits for a volume to be mounted",
    "FailedCreatePodSandBox": "its sandbox cannot be made",
    "FailedMount": "waits for a volume to be mounted",
    "FailedPrepareDynamicResources": "waits for its devices to be prepared",
}


def _remarks(subject: Subject) -> list[Remark]:
    remarks = subject.evidence.remarks
    return [r for r in remarks if not any(each in r.reason for each in _BEFORE_THE_NODE)]


def _quoted(subject: Subject) -> str:
    found = phrases_of(_remarks(subject))
    first = min(found, key=lambda each: each.meaning == "rejected-by-plugin", default=None)
    return f": {first.text}" if first else ""


def _node(subject: Subject) -> list[Named]:
    return [] if subject.pod.node == SOME_NODE else [Named("Node", None, subject.pod.node)]


@rule("kubelet-rejected", gate="node", advice="Read the kubelet's own words.")
def kubelet_rejected(subject: Subject, case: Case) -> Iterator[Explanation]:
    """The pod was placed, and is Failed because the kubelet refused it."""
    if subject.state != "rejected":
        return
    reason, advice = subject.pod.reason, ""
    where = "".join(f" of {each.name}" for each in _node(subject))
    how = f" with {reason}" if reason not in ("", OTHER) else ""
    summary = f"The kubelet{where} refused it{how}{_quoted(subject)}."
    if reason == "TopologyAffinityError":
        summary += (
            " Its topology policy wants the cards, CPUs and memory on one NUMA node, which the "
            "scheduler does not know."
        )
        advice = "Ask for what one NUMA node has, or relax the kubelet's topologyManagerPolicy."
    yield Explanation(summary, _node(subject), "reported", advice, subject.on_pod("describe"))


def _lacks_image(stopped: ContainerState) -> bool:
    return "Image" in stopped.reason


def _delay_text(subject: Subject) -> str:
    if (stopped := subject.pod.stopped) and stopped.is_init:
        who = "" if stopped.state == "running" else "an init container "
        return f"{who}is {container_text(stopped)}"
    if stopped and _lacks_image(stopped):
        return f"waits for its image ({container_text(stopped, lead='')})"
    if failures := sorted(_FAILURES.keys() & {each.reason for each in _remarks(subject)}):
        return _FAILURES[failures[0]]
    return f"is {container_text(stopped)}" if stopped else "has not started"


@rule("starting", gate="node", advice="Read the kubelet's own words.")
def starting(subject: Subject, case: Case) -> Iterator[Explanation]:
    """The pod holds its cards, and waits for an image, a mount, a device or an init container."""
    if subject.state != "starting":
        return
    where = "".join(f" on {each.name}" for each in _node(subject))
    found = Explanation(
        f"It is placed{where} and holds its cards, but {_delay_text(subject)}{_quoted(subject)}.",
        _node(subject),
        command=subject.on_pod("describe"),
    )
    if (stopped := subject.pod.stopped) and stopped.is_init and not _lacks_image(stopped):
        command = subject.on_pod("logs", "--all-containers", "--ignore-errors")
        found = found._replace(advice="Read the init container's log.", command=command)
    yield found
