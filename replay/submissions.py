"""Puts the Pending pods to kube-scheduler in the source's order, so that none spoils another."""

from typing import Any

from msgspec.structs import replace

from ghostgpu.render.workloads import container
from ghostgpu.replay.loading import ASKED, Loader
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.verdicts import Judge
from ghostgpu.replay.watching import Answer, first_answer, listed_pods, victims_on, wait_for_answers
from ghostgpu.snapshot.model.objects import Key, manifest
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.workloads.pending import group_numbers, in_queue_order

_NO_CLAIM = Answer(
    "left-out", message="one of its claims is missing or being deleted, so it is never tried"
)
_NOT_OURS = Answer("left-out", message="it waits for that scheduler")
_PODS = "/api/v1/namespaces/default/pods"


class Submitter:
    """With `is_held`, the pods of other schedulers are left for those."""

    def __init__(self, plane: ControlPlane, loader: Loader, judge: Judge, *, is_held: bool) -> None:
        self._plane = plane
        self._loader = loader
        self._judge = judge
        self._is_held = is_held
        self._profiles = judge.profiles
        self._answers: dict[Key, Answer] = {}
        running = [pod for pod in loader.workloads.pods if pod.node]
        self._lowest = min((pod.spec.priority for pod in running), default=None)
        self._evicted = {pod.key for pod in running if pod.is_preempted}

    def start(self, config: dict[str, Any]) -> None:
        """Pods that it finds on starting go by name, so it must be running before they come."""
        self._plane.start_scheduler(config)
        spec = {
            "containers": [container({})],
            "nodeSelector": {"ghostgpu.dev/nowhere": "true"},
            "schedulerName": self._profiles[0],
        }
        self._plane.call("POST", _PODS, manifest("v1", "Pod", "ghostgpu-probe", spec=spec))

        def has_spoken() -> bool:
            found = self._plane.call("GET", f"{_PODS}/ghostgpu-probe")
            return bool(found["spec"].get("nodeName") or found["status"].get("conditions"))

        self._plane.wait_for(has_spoken, "kube-scheduler", "gave no verdict")
        self._plane.call("DELETE", f"{_PODS}/ghostgpu-probe", {"gracePeriodSeconds": 0})

    def ask(self, pods: list[Pod]) -> dict[Key, Answer]:
        """Those that have a verdict to compare with go first.

        One of them that takes room here, as it did not there, is taken out again if a later one's
        verdict then differs. It comes back with the rest.
        """
        judge = self._judge
        turn = [pod for pod in pods if judge.goes_first(pod)]
        later = [pod for pod in pods if not judge.goes_first(pod)]
        while turn:
            turn = self._ask(turn)
            differing = [pod for pod in turn if judge.agrees(pod, self._answers[pod.key]) is False]
            strays = [pod for pod in differing if self._answers[pod.key].node]
            turn = [pod for pod in differing if strays and not self._answers[pod.key].node]
            for pod in [*strays, *turn] if turn else ():
                self._loader.unload(pod)
            later += strays if turn else []
        self._ask(later)
        return self._answers

    def listen_again(self) -> dict[Key, Answer]:
        """To the pods that were refused, since room may have been freed."""
        refused = {key for key, each in self._answers.items() if each.outcome == "pending"}
        refused &= listed_pods(self._plane, labelSelector=ASKED).keys()
        self._answers |= wait_for_answers(self._plane, refused)
        return self._answers

    def _ask(self, pods: list[Pod]) -> list[Pod]:
        # A nomination holds room against the pods of its own priority too.
        pods = sorted(in_queue_order(pods), key=lambda p: (-p.spec.priority, not p.nominated_node))
        tried: set[Key] = set()
        victims: dict[Key, tuple[Key, ...]] = {}
        refused: set[int] = set()
        for count, (pod, group) in enumerate(zip(pods, group_numbers(pods), strict=True), 1):
            self._loader.progress("Pending pods", count)
            if unasked := self._submit(pod):
                self._answers[pod.key] = unasked
                continue
            tried.add(pod.key)
            if group not in refused and self._may_preempt(pod):
                answer = first_answer(self._plane, pod.key)
                refused |= {group} if answer.outcome == "pending" else set()
                victims[pod.key] = self._victims(answer)
        for key, answer in wait_for_answers(self._plane, tried).items():
            own = victims.get(key) or self._victims(answer)
            self._answers[key] = answer._replace(
                victims=own if answer.outcome == "preempts" else ()
            )
        return pods

    def _submit(self, pod: Pod) -> Answer | None:
        """An answer if the scheduler will give none."""
        is_foreign = self._judge.is_foreign(pod)
        is_left = is_foreign and self._is_held
        if not (is_left or pod.spec.scheduler_name in self._profiles):
            pod = replace(pod, spec=replace(pod.spec, scheduler_name=self._profiles[0]))
            pod.nominated_node = "" if is_foreign else pod.nominated_node
        has_claims = self._loader.has_claims_of(pod)
        if has_claims or self._is_held:
            self._loader.load_pending(pod)
        if said := self._loader.refused.get(("Pod", pod.key)):
            if "exceeded quota" in said:
                del self._loader.refused["Pod", pod.key]
                return Answer("pending", message=said.partition("is forbidden: ")[2])
            return Answer("left-out", message=f"the server refused it: {said}")
        return _NOT_OURS if is_left else None if has_claims else _NO_CLAIM

    def _may_preempt(self, pod: Pod) -> bool:
        is_above = self._lowest is not None and pod.spec.priority > self._lowest
        return is_above and not pod.spec.never_preempts

    def _victims(self, answer: Answer) -> tuple[Key, ...]:
        """Those that it evicted itself, or else those that were already going."""
        if answer.outcome != "preempts" or not answer.node:
            return ()
        going = victims_on(self._plane, answer.node)
        own, self._evicted = going - self._evicted, going | self._evicted
        return tuple(sorted(own or going))
