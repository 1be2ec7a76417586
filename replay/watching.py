"""Waits until the scheduler has spoken of every pod, and reads what it said."""

import time
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from ghostgpu.replay.loading import ASKED, PREEMPTED
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.provisioning import provision
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.objects import Key

Outcome = Literal["pending", "bound", "preempts", "gated", "left-out"]

# A pod that waits for another is tried again within about a second of its binding.
_QUIET_SECONDS = 1.5
_ERROR_QUIET_SECONDS = 5
_PATIENCE_SECONDS = 120


class Answer(NamedTuple):
    outcome: Outcome
    node: str | None = None
    message: str = ""
    victims: tuple[Key, ...] = ()
    is_error: bool = False


def wait_for_answers(plane: ControlPlane, asked: set[Key]) -> dict[Key, Answer]:
    seen: dict[Key, Answer] = {}

    def changed_answers() -> list[dict[Key, Answer]]:
        provision(plane)
        found = _answers(plane, asked)
        return [found] if found != seen else []

    while len(seen) < len(asked):
        [seen] = plane.wait_for(
            changed_answers, "kube-scheduler", "gave no verdict", _PATIENCE_SECONDS
        )
    # Only a pod that was placed, or that met an error, can change another's verdict or its own.
    started = quiet_since = time.monotonic()
    while time.monotonic() < min(quiet_since + _unrest(seen), started + _PATIENCE_SECONDS):
        time.sleep(0.1)
        if changed := changed_answers():
            [seen], quiet_since = changed, time.monotonic()
    return {key: _with_victims(plane, answer) for key, answer in seen.items()}


def _unrest(answers: dict[Key, Answer]) -> float:
    if any(answer.is_error for answer in answers.values()):
        return _ERROR_QUIET_SECONDS
    outcomes = {answer.outcome for answer in answers.values()}
    return _QUIET_SECONDS if "preempts" in outcomes or outcomes >= {"bound", "pending"} else 0


def _pods(plane: ControlPlane, **query: str) -> dict[Key, Any]:
    listed = plane.call("GET", f"/api/v1/pods?{urlencode(query)}")["items"]
    return {(pod["metadata"]["namespace"], pod["metadata"]["name"]): pod for pod in listed}


def _answers(plane: ControlPlane, asked: set[Key]) -> dict[Key, Answer]:
    pods = _pods(plane, labelSelector=ASKED)
    return {key: answer for key in asked if (answer := _answer(pods[key]))}


def _answer(pod: Any) -> Answer | None:
    if node := pod["spec"].get("nodeName"):
        return Answer("bound", node)
    for condition in pod["status"].get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            if condition["reason"] == phrases.GATED:
                return Answer("gated")
            node, is_error = (
                pod["status"].get("nominatedNodeName"),
                condition["reason"] != "Unschedulable",
            )
            message = condition.get("message", "")
            return Answer("preempts" if node else "pending", node, message, is_error=is_error)
    return None


def _with_victims(plane: ControlPlane, answer: Answer) -> Answer:
    if answer.outcome != "preempts":
        return answer
    victims = [
        key
        for key, pod in _pods(plane, fieldSelector=f"spec.nodeName={answer.node}").items()
        if any(PREEMPTED.items() <= each.items() for each in pod["status"].get("conditions", ()))
    ]
    return answer._replace(victims=tuple(sorted(victims)))
