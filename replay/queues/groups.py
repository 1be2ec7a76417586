"""Puts the groups that wait to their programs, and compares the answers with the source's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from ghostgpu.replay.loading import Loader
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.programs import QUEUEING, Programs
from ghostgpu.replay.queues import kai, kueue, volcano
from ghostgpu.replay.queues.running import GroupAnswer, GroupOutcome, Run, Runner
from ghostgpu.replay.watching import Answer
from ghostgpu.snapshot.findings import Finding, note
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.causes.queueing import pods_of
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.queues.gangs import members_of
from ghostgpu.transform.queues.holds import Waiter
from ghostgpu.transform.queues.programs import new_waiters, waiters_of
from ghostgpu.transform.workloads.owners import Named, Owners

_RUNNERS: dict[str, Runner] = {"kueue": kueue, "volcano": volcano, "kai": kai}
_MISSING = GroupAnswer("left-out", caveat="its program was not found")
_SHARES = GroupAnswer("left-out", caveat="Volcano's shares of a card are not reproduced")
# A node that fails two of these gets either, at random.
_BARRIERS = ("selector", "taint", "cordon", "kai-cordon")
_NOISE = ("nodes", "gang-not-ready")


class GroupVerdict(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    program: str
    outcome: GroupOutcome
    reproduced: bool | None
    reasons: list[str]
    source_reasons: list[str]
    caveats: list[str]


class Groups:
    """`cluster` is the one to load. With `asked`, only those pods' workloads are reported."""

    def __init__(self, cluster: Cluster, programs: Programs, asked: set[Key]) -> None:
        self._new: set[Named] = set()
        self._is_asked = bool(asked)
        if asked:
            cluster = self._with_new_groups(cluster, asked)
        needed = {each.program for each in waiters_of(cluster)}
        self._runners = {n: _RUNNERS[n] for n in sorted(needed) if QUEUEING[n] in programs.paths}
        self._missing = sorted(needed - self._runners.keys())
        for runner in self._runners.values():
            cluster = runner.prepare(cluster)
        self.cluster = cluster
        self.waiters = waiters_of(cluster)
        self._members = members_of(cluster)
        self._answers: dict[Key, GroupAnswer] = {}
        self._owners = Owners(cluster)
        self.pods = {
            pod.key: waiter
            for waiter in self.waiters
            if waiter.program in self._runners and self._runners[waiter.program].takes_pods
            for pod in self._members[waiter.group.key]
            if not pod.node
        }

    def _with_new_groups(self, cluster: Cluster, asked: set[Key]) -> Cluster:
        owners, names = Owners(cluster), {}
        for waiter in new_waiters(cluster, [pod for pod in cluster.pods if pod.key in asked]):
            workload, stored = waiter.workload, type(waiter.group)
            self._new.add(workload)
            youngest = max((each.created for each in cluster.groups), default=0) + 1
            group = replace(
                waiter.group, owner_kind=workload.kind, owner=workload.name, created=youngest
            )
            names[workload] = group.name
            cluster = cluster.having(
                stored, [*(g for g in cluster[stored] if g.key != group.key), group]
            )
        pods = (
            replace(pod, group=names.get(owners.workload(pod), pod.group))
            if pod.key in asked
            else pod
            for pod in cluster.pods
        )
        return cluster.having(Pod, pods)

    def run(
        self, plane: ControlPlane, loader: Loader, configs: dict[str, Any], *, is_held: bool
    ) -> dict[Key, Answer]:
        """Returns the answers for the pods that the programs schedule themselves."""
        answers: dict[Key, Answer] = {}
        for name, runner in self._runners.items():
            loader.progress(QUEUEING[name], 0)
            waiters = [each for each in self.waiters if each.program == name]
            pods = [
                pod
                for pod in loader.workloads.pods
                if pod.key in self.pods and self.pods[pod.key].program == name
            ]
            run = Run(plane, loader, self.cluster, waiters, pods, configs.get(name, {}), is_held)
            self._answers |= runner.run(run)
            answers |= run.answers
        return answers

    def admitted_pods(self) -> list[Pod]:
        """Those that would be made for the Workloads that Kueue has admitted here."""
        pods: list[Pod] = []
        for waiter in self.waiters:
            is_kueues = waiter.program == "kueue" and waiter.workload not in self._new
            if is_kueues and self.answer(waiter).outcome == "admitted":
                for part in waiter.parts:
                    pods += pods_of(waiter.workload, part, len(pods))
        return pods

    def answer(self, waiter: Waiter) -> GroupAnswer:
        names = (name for pod, _ in waiter.parts for name in pod.spec.requests)
        if any(name.startswith("volcano.sh/") for name in names):
            return _SHARES
        return self._answers.get(waiter.group.key, _MISSING)

    def agrees(self, waiter: Waiter) -> bool | None:
        answer, said = self.answer(waiter), self._source(waiter)
        if answer.outcome == "left-out" or waiter.workload in self._new:
            return None
        return answer.outcome == "pending" and (
            not _gist(said) or _gist(said) == _gist(answer.messages)
        )

    def _source(self, waiter: Waiter) -> list[str]:
        group, pods = waiter.group, self._members[waiter.group.key]
        events = self._owners.events.get(Named("PodGroup", *group.key), [])
        sources: list[Any] = [*group.said, *(pod for pod in pods if not pod.node)]
        if waiter.program == "volcano":
            # Until it is let in, only an Event says why not.
            sources = (
                events if getattr(group, "phase", "") == "Pending" else sources[len(group.said) :]
            )
        elif not any(each.phrases for each in sources):
            sources = [each for each in events if each.reason == "NotReady"]
        return [text for each in sources for text in (*each.phrases, *getattr(each, "reasons", ()))]

    def verdicts(self, shown: Callable[[str], str], *, compares: bool) -> Iterator[GroupVerdict]:
        for waiter in sorted(self.waiters, key=lambda each: str(each.workload)):
            workload, answer = waiter.workload, self.answer(waiter)
            if workload in self._new or not self._is_asked:
                yield GroupVerdict(
                    workload.kind,
                    shown(workload.namespace or ""),
                    shown(workload.name),
                    waiter.program,
                    answer.outcome,
                    self.agrees(waiter) if compares else None,
                    [shown(each.text) for each in _told(answer.messages)],
                    [shown(each.text) for each in _told(self._source(waiter))],
                    [answer.caveat] * bool(answer.caveat),
                )

    def findings(self) -> list[Finding]:
        names = " and ".join(QUEUEING[name] for name in self._missing)
        message = (
            f"Groups wait for {names}, which is not in --binaries or on PATH, so they are not "
            "replayed. In a clone of ghostgpu, `make programs` builds it into .cache/programs."
        )
        return [note("program-missing", message)] * bool(names)


def _told(texts: Iterable[str]) -> list[phrases.Phrase]:
    found = {each for text in texts for each in phrases.phrases_in(text)}
    return sorted(each for each in found if each.meaning not in _NOISE)


def _gist(texts: Iterable[str]) -> set[object]:
    """Without numbers, which go stale, or the one resource that Volcano picks to name."""
    return {
        "barrier"
        if each.meaning in _BARRIERS
        else each.renamed(lambda blank, name: "" if blank in ("n", "resource") else name)
        for each in _told(texts)
    }
