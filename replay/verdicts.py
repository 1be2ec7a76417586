"""Each pod's verdict beside the source's. JSON is these fields as they stand."""

from collections import Counter

import msgspec

from ghostgpu.replay.watching import Answer, Outcome
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.wording import notebook_table
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.questions import is_for_another_scheduler


class Verdict(msgspec.Struct):
    """Like pods have the same `group`."""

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


class Replay(msgspec.Struct, omit_defaults=True):
    pods: list[Verdict]
    findings: list[Finding]
    release: str
    kubeconfig: str | None = None
    aliases: str | None = None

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
    def __init__(self, fleet: Fleet, caveats: Caveats, *, real_names: bool) -> None:
        self._caveats = caveats
        self._namespace = fleet.names("namespace", real=real_names)
        self._pod = fleet.names("pod", real=real_names)
        shown = fleet.names("node", real=real_names)
        self._nodes = {in_twin: shown(alias) for alias, in_twin in fleet.twin_names.items()}

    def verdict(self, pod: Pod, answer: Answer, group: int) -> Verdict:
        """Of a pod of the twin. The message of one that was left out says why."""
        is_left_out = answer.outcome == "left-out"
        reasons = {} if is_left_out else phrases.counted_phrases(answer.message)
        has_verdict = bool(pod.reasons) and not is_for_another_scheduler(pod)
        expected = "preempts" if pod.nominated_node else "pending"
        is_same = answer.outcome == expected and (
            phrases.comparable(reasons) == phrases.comparable(pod.reasons)
        )
        return Verdict(
            namespace=self._namespace(pod.namespace),
            name=self._pod(pod.name),
            outcome=answer.outcome,
            node=self._node(answer.node),
            victims=[f"{self._namespace(space)}/{self._pod(n)}" for space, n in answer.victims],
            reasons=reasons,
            source_reasons=pod.reasons or None,
            source_node=self._node(pod.nominated_node),
            reproduced=is_same if has_verdict else None,
            caveats=[*self._caveats.of(pod, "replay"), *[answer.message] * is_left_out],
            group=group,
        )

    def _node(self, name: str | None) -> str | None:
        return self._nodes.get(name, name) if name else None
