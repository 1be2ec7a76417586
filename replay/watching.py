"""Waits until the scheduler has spoken of every pod, and reads what it said."""

import time
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from ghostgpu.replay.loading import ASKED, PREEMPTED
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.provisioning import provision
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.registry import DRA_API_VERSION

Outcome = Literal["pending", "bound", "preempts", "gated", "waiting", "left-out"]

# A pod that waits for another is tried again within about a second of its binding.
_QUIET_SECONDS = 1.5
_ERROR_QUIET_SECONDS = 5
_VICTIM_SECONDS = 0.4
_PATIENCE_SECONDS = 30


class Answer(NamedTuple):
    outcome: Outcome
    node: str | None = None
    message: str = ""
    victims: tuple[Key, ...] = ()
    is_error: bool = False


_SILENCE = Answer("left-out", message=f"the scheduler gave no verdict in {_PATIENCE_SECONDS} s")


def wait_for_answers(plane: ControlPlane, asked: set[Key]) -> dict[Key, Answer]:
    seen: dict[Key, Answer] = {}
    changed = complete = time.monotonic()
    while asked:
        provision(plane)
        pods = listed_pods(plane, labelSelector=ASKED)
        found = {key: answer for key in asked if (answer := _answer(plane, pods.get(key)))}
        now = time.monotonic()
        changed = changed if found == seen else now
        complete, seen = complete if len(found) == len(asked) == len(seen) else now, found
        # Only a pod that was placed, or that met an error, can change another's verdict or its own.
        quiet = _unrest(seen) if len(seen) == len(asked) else _PATIENCE_SECONDS
        if now >= min(changed + quiet, complete + _PATIENCE_SECONDS):
            break
        time.sleep(0.1)
    return {key: seen.get(key, _SILENCE) for key in asked}


def first_answer(plane: ControlPlane, key: Key) -> Answer:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    path = f"/api/v1/namespaces/{key[0]}/pods/{key[1]}"
    while not (answer := _answer(plane, pod := plane.call("GET", path))):
        if time.monotonic() > deadline:
            return _SILENCE
        if pod["spec"].get("volumes"):
            provision(plane)
        time.sleep(0.01)
    return answer


def victims_on(plane: ControlPlane, node: str) -> set[Key]:
    """The scheduler evicts them one by one, after it has nominated the node."""

    def marked() -> set[Key]:
        return {
            key
            for key, pod in listed_pods(plane, fieldSelector=f"spec.nodeName={node}").items()
            if any(PREEMPTED.items() <= c.items() for c in pod["status"].get("conditions", ()))
        }

    before, victims = None, marked()
    while victims != before:
        time.sleep(_VICTIM_SECONDS)
        before, victims = victims, marked()
    return victims


def _unrest(answers: dict[Key, Answer]) -> float:
    if any(answer.is_error for answer in answers.values()):
        return _ERROR_QUIET_SECONDS
    outcomes = {answer.outcome for answer in answers.values()}
    return _QUIET_SECONDS if "preempts" in outcomes or outcomes >= {"bound", "pending"} else 0


def listed_pods(plane: ControlPlane, **query: str) -> dict[Key, Any]:
    listed = plane.call("GET", f"/api/v1/pods?{urlencode(query)}")["items"]
    return {(pod["metadata"]["namespace"], pod["metadata"]["name"]): pod for pod in listed}


def _answer(plane: ControlPlane, pod: Any) -> Answer | None:
    if pod is None:
        return None
    spec = pod["spec"]
    if node := spec.get("nodeName"):
        return Answer("bound", node)
    if spec.get("schedulingGates"):
        return Answer("gated")
    if any(_is_being_attached(plane, pod, each) for each in spec.get("resourceClaims", ())):
        return Answer(
            "waiting", message="it has its devices, and waits for their binding conditions"
        )
    for condition in pod["status"].get("conditions", ()):
        message, reason = condition.get("message", ""), condition.get("reason")
        # Having freed an idle claim, the scheduler tries again.
        is_passing = reason == phrases.GATED or "of ResourceClaim completed" in message
        if (condition["type"], condition["status"]) == ("PodScheduled", "False") and not is_passing:
            node = pod["status"].get("nominatedNodeName")
            outcome: Outcome = "preempts" if node else "pending"
            return Answer(outcome, node, message, is_error=reason != "Unschedulable")
    return None


def _is_being_attached(plane: ControlPlane, pod: Any, reference: dict[str, str]) -> bool:
    space, name = pod["metadata"]["namespace"], reference.get("resourceClaimName")
    path = f"/apis/{DRA_API_VERSION}/namespaces/{space}/resourceclaims/{name}"
    status = plane.call("GET", path).get("status", {}) if name else {}
    results = status.get("allocation", {}).get("devices", {}).get("results", ())
    is_its = any(each["uid"] == pod["metadata"]["uid"] for each in status.get("reservedFor", ()))
    return is_its and any(each.get("bindingConditions") for each in results)
