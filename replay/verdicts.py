"""Each pod's verdict beside the source's. JSON is these fields as they stand."""

from collections.abc import Iterator

import msgspec

from ghostgpu.replay.watching import Answer, Outcome
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.workloads.objects import Pod
from ghostgpu.transform.cluster.gates import RESTARTS_ALL
from ghostgpu.transform.fleet import Fleet
from ghostgpu.transform.workloads import messages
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


def caveats(pod: Pod) -> Iterator[str]:
    """What decided its fate in the source, or might have, and is not in the replay."""
    spec = pod.spec
    if spec.has_volume_claims:
        yield "its volumes are not reproduced"
    if is_for_another_scheduler(pod):
        yield f"it is for another scheduler, {spec.scheduler_name}"
    if spec.gates:
        yield f"nothing here lifts its gate {', '.join(spec.gates)}"
    if spec.is_in_pod_group:
        yield "its pod group is not reproduced"
    if features := sorted(set(spec.required_features) - {RESTARTS_ALL.name}):
        yield f"its need for {', '.join(features)} is not reproduced"


def may_bind_falsely(pod: Pod) -> bool:
    """It is held back in the source by something that is not here, so it is asked about last."""
    is_volume_bound = any(map(messages.is_about_volumes, pod.reasons))
    return is_volume_bound or is_for_another_scheduler(pod) or pod.spec.is_in_pod_group


class Judge:
    def __init__(self, fleet: Fleet, *, real_names: bool) -> None:
        self._namespace = fleet.names("namespace", real=real_names)
        self._pod = fleet.names("pod", real=real_names)
        shown = fleet.names("node", real=real_names)
        self._nodes = {in_twin: shown(alias) for alias, in_twin in fleet.twin_names.items()}

    def verdict(self, pod: Pod, answer: Answer, group: int) -> Verdict:
        """Of a pod of the twin. The message of one that was left out says why."""
        is_left_out = answer.outcome == "left-out"
        reasons = {} if is_left_out else messages.counted_phrases(answer.message)
        has_verdict = bool(pod.reasons) and not is_for_another_scheduler(pod)
        expected = "preempts" if pod.nominated_node else "pending"
        is_same = answer.outcome == expected and (
            messages.comparable(reasons) == messages.comparable(pod.reasons)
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
            caveats=[*caveats(pod), *[answer.message] * is_left_out],
            group=group,
        )

    def _node(self, name: str | None) -> str | None:
        return self._nodes.get(name, name) if name else None
