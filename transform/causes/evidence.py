"""What has been said of a stuck pod, and of the objects that it is linked to."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.events import Event
from ghostgpu.snapshot.model.objects import Message
from ghostgpu.snapshot.model.phrases import Phrase
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.causes.detection import StuckPod
from ghostgpu.transform.causes.gpu_requests import accelerator
from ghostgpu.transform.workloads.owners import Named, Owners
from ghostgpu.transform.workloads.volumes import Volumes

_VERDICTS = ("FailedScheduling", "Unschedulable", "Pending", "Inadmissible", "NotReady")
_EXTENDERS = ("FilteringFailed", "BindingFailed")


class Remark(NamedTuple):
    """An Event or a condition. In one that `is_verdict`, a scheduler or a queue refuses the pod."""

    given: Pod | Message
    is_verdict: bool = False

    @property
    def reason(self) -> str:
        return self.given.reason

    @property
    def source(self) -> str:
        return self.given.source if isinstance(self.given, Event) else ""

    @property
    def counted(self) -> list[tuple[Phrase, int]]:
        """Its known phrases, each with the nodes that a scheduler counted for it."""
        counts = self.given.reasons if isinstance(self.given, Pod | Event) else {}
        found = [(phrases.scheduler_phrase(text), nodes) for text, nodes in counts.items()]
        found += ((each, 0) for each in phrases.phrases_in("; ".join(self.given.phrases)))
        return [(_of_cards(each), n) for each, n in found if each.meaning != phrases.OTHER]

    @property
    def phrases(self) -> list[Phrase]:
        return [each for each, _ in self.counted]


def _of_cards(phrase: Phrase) -> Phrase:
    is_cards = phrase.meaning == "resource" and accelerator(phrase.names[0])
    return phrase._replace(meaning="short-of-cards") if is_cards else phrase


def phrases_of(remarks: Iterable[Remark]) -> list[Phrase]:
    return sorted({phrase for each in remarks for phrase in each.phrases}, key=lambda p: p.text)


class Evidence:
    def __init__(self, remarks: list[Remark]) -> None:
        self.remarks = remarks

    def with_reason(self, *reasons: str) -> list[Remark]:
        return [each for each in self.remarks if each.reason in reasons]

    @cached_property
    def verdicts(self) -> list[Remark]:
        return [each for each in self.remarks if each.is_verdict or each.reason in _EXTENDERS]

    @cached_property
    def refusals(self) -> list[tuple[Phrase, int]]:
        """The phrases of its verdicts, the one of most nodes first."""
        found = {pair for each in self.verdicts for pair in each.counted}
        told = (pair for pair in found if pair[0].meaning != "nodes")
        return sorted(told, key=lambda pair: (-pair[1], pair[0].text))

    @cached_property
    def meanings(self) -> set[str]:
        return {phrase.meaning for phrase, _ in self.refusals}

    @cached_property
    def nodes_tried(self) -> int | None:
        totals = (each.names[0] for each in phrases_of(self.remarks) if each.meaning == "nodes")
        return min((int(each) for each in totals if each.isdecimal()), default=None)


class Links:
    def __init__(self, owners: Owners, volumes: Volumes) -> None:
        self._owners = owners
        self._volumes = volumes

    def evidence(self, stuck: StuckPod) -> Evidence:
        return Evidence(list(self._remarks(stuck)))

    def _remarks(self, stuck: StuckPod) -> Iterator[Remark]:
        """A pod's own verdict is newer than that of any Event."""
        pod, events = stuck.pod, list(stuck.said)
        for claim in (each.name for each in self._volumes.of(pod) if each.state != "bound"):
            named = Named("PersistentVolumeClaim", pod.namespace, claim)
            events += self._owners.events.get(named, ())
        for phrase in phrases_of(map(Remark, events)):
            if phrase.meaning == "scale-nominated":
                events += self._owners.events.get(Named("NodeClaim", None, phrase.names[0]), ())
        if pod.reason:
            yield Remark(pod, not pod.node)
        for each in events:
            is_scheduler = each.reason in _VERDICTS and Remark(each).source != "karpenter"
            is_about_pod = isinstance(each, Event) and each.subject.kind == "Pod"
            if not (is_scheduler and is_about_pod and pod.reasons):
                yield Remark(each, is_scheduler and not pod.node)
