"""Each pod's verdict beside the source's. JSON is these fields as they stand."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import msgspec

from ghostgpu.replay.baseline import Waiting
from ghostgpu.replay.queues.groups import GroupVerdict
from ghostgpu.replay.watching import Answer, Outcome
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.core import PodDisruptionBudget
from ghostgpu.snapshot.model.groups import Group
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER, Pod
from ghostgpu.snapshot.wording import notebook_table
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.pending import is_for_another_scheduler, preemptors

PLACED = ("bound", "preempts")
_NOT_READY = "its node is NotReady, so it would be bound there and not start"
_CHANCE = "its outcome may hang on which node the scheduler picks at random for an earlier pod"


class Displaced(msgspec.Struct):
    """`blocked` were not evicted."""

    evicted: dict[Key, Pod] = {}
    preempted: dict[Key, Pod] = {}
    blocked: dict[Key, PodDisruptionBudget] = {}
    groups: list[Group] = []

    @property
    def pods(self) -> dict[Key, Pod]:
        return self.evicted | self.preempted


class Verdict(msgspec.Struct):
    """Like pods have the same `group`. `program` answered for it, if kube-scheduler did not.

    `doubts` are those of the `caveats` under which the outcome proves nothing.
    """

    namespace: str
    name: str
    outcome: Outcome
    node: str | None
    victims: list[str]
    reasons: dict[str, int]
    source_reasons: dict[str, int] | None
    source_node: str | None
    reproduced: bool | None
    caveats: list[str]
    group: int
    program: str | None = None
    was: Literal["pending", "running"] = "pending"
    was_on: str | None = None
    doubts: list[str] = []


class Blocked(msgspec.Struct):
    pod: str
    budget: str


class Effects(msgspec.Struct):
    """What a change does to pods, each as `namespace/name`.

    A `lost` one has no controller to make it again, and a `restarted` one is a Job's. The last two
    are of workloads: those that a queue has `evicted`, and all whose place the change has taken.
    """

    started: list[str]
    moved: list[str]
    preempted: list[str]
    unplaced: list[str]
    lost: list[str]
    restarted: list[str]
    blocked: list[Blocked]
    evicted: list[str] = []
    displaced: list[str] = []


class Replay(msgspec.Struct, omit_defaults=True):
    pods: list[Verdict]
    findings: list[Finding]
    release: str
    groups: list[GroupVerdict]
    kubeconfig: str | None = None
    aliases: str | None = None
    effects: Effects | None = None
    waiting: Waiting | None = None
    verdict: Literal["safe", "displaces", "blocked", "undecided"] | None = None
    doubts: list[str] = []

    def __repr__(self) -> str:
        outcomes = Counter(pod.outcome for pod in self.pods).items()
        return f"<Replay on {self.release}: {', '.join(f'{n:,} {each}' for each, n in outcomes)}>"

    def _repr_html_(self) -> str:
        rows = (
            (p.namespace, p.name, p.outcome, p.node or "", p.reproduced, phrases.spelled(p.reasons))
            for p in self.pods
        )
        return notebook_table(
            ("namespace", "name", "outcome", "node", "reproduced", "reasons"), rows
        )


class Judge:
    """Of the pods of a twin. `profiles` are the names that this replay's scheduler answers to."""

    def __init__(self, caveats: Caveats, profiles: list[str], *, compares: bool) -> None:
        self._caveats = caveats
        self.profiles = profiles
        self._compares = compares
        self._preemptors = preemptors(caveats.cluster)
        self._not_ready = {node.name for node in caveats.cluster.nodes if not node.ready}

    def is_foreign(self, pod: Pod) -> bool:
        return is_for_another_scheduler(pod) and pod.spec.scheduler_name not in self.profiles

    def goes_first(self, pod: Pod) -> bool:
        is_known = bool(pod.reasons or pod.nominated_node) or not self._compares
        return is_known and not (self.is_foreign(pod) or self._caveats.is_last(pod))

    def agrees(self, pod: Pod, answer: Answer) -> bool | None:
        """None where there is nothing to compare. A pod that is being bound is past its verdict."""
        is_past = bool(pod.nominated_node) and pod.key not in self._preemptors
        if not pod.reasons or is_past or self.is_foreign(pod) or answer.outcome == "left-out":
            return None
        if not self._compares:
            return None
        here = phrases.comparable(phrases.counted_phrases(answer.message))
        expected = "preempts" if pod.nominated_node else "pending"
        return answer.outcome == expected and here == phrases.comparable(pod.reasons)

    def verdict(
        self, pod: Pod, answer: Answer, group: int, *, is_chancy: bool, is_in_group: bool = False
    ) -> Verdict:
        """The message of one that the scheduler has not judged says why."""
        is_unjudged = answer.outcome in ("left-out", "waiting")
        is_doubt = {} if is_in_group else self._of_scheduler(pod)
        for text, each in self._caveats.of(pod, "replay").items():
            if not (is_in_group and each.spares_groups):
                is_doubt[text] = each.is_doubt
        if answer.node in self._not_ready:
            is_doubt[_NOT_READY] = True
        if is_unjudged or (answer.outcome == "gated" and answer.message):
            is_doubt[answer.message] = answer.outcome == "left-out"
        if is_chancy:
            is_doubt[_CHANCE] = False
        return Verdict(
            namespace=pod.namespace,
            name=pod.name,
            outcome=answer.outcome,
            node=answer.node,
            victims=["/".join(key) for key in answer.victims],
            reasons={}
            if is_unjudged or answer.outcome == "gated"
            else phrases.counted_phrases(answer.message),
            source_reasons=pod.reasons or None,
            source_node=pod.nominated_node or None,
            reproduced=self.agrees(pod, answer),
            caveats=list(is_doubt),
            doubts=[text for text in is_doubt if is_doubt[text]],
            group=group,
            was="running" if pod.node else "pending",
            was_on=pod.node or None,
        )

    def effects(self, answers: dict[Key, Answer], displaced: Displaced) -> Effects:
        def named(keys: Iterable[Key]) -> list[str]:
            return ["/".join(key) for key in sorted(keys)]

        gone = displaced.pods
        placed = {key for key, each in answers.items() if each.outcome in PLACED}
        lost = {key for key, pod in gone.items() if not pod.controller}
        return Effects(
            started=named(placed - gone.keys()),
            moved=named(placed & gone.keys()),
            preempted=named(displaced.preempted),
            unplaced=named(gone.keys() - placed - lost),
            lost=named(lost),
            restarted=named(
                key for key, pod in gone.items() if pod.controller_kind.endswith("Job")
            ),
            blocked=[
                Blocked(*named([key]), *named([b.key])) for key, b in displaced.blocked.items()
            ],
        )

    def verdict_in_group(
        self, pod: Pod, answer: Answer, group: int, program: str, agrees: bool | None
    ) -> Verdict:
        """Its own program has answered, and speaks of the group as a whole."""
        verdict = self.verdict(pod, answer, group, is_chancy=False, is_in_group=True)
        return msgspec.structs.replace(verdict, reproduced=agrees, program=program)

    def _of_scheduler(self, pod: Pod) -> dict[str, bool]:
        """Each caveat, and whether it is a doubt."""
        name = pod.spec.scheduler_name
        if self.is_foreign(pod):
            return {f"it is for another scheduler, {name}": True}
        if name in (*self.profiles, DEFAULT_SCHEDULER):
            return {}
        return {f"its profile {name} is not in the config, so another is used": False}
