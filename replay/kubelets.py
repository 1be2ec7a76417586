"""Stands in for every kubelet: it starts the pods that get a node, and ends them. Nothing runs."""

import heapq
import random
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ghostgpu.render.queues import moment
from ghostgpu.replay import pod_states
from ghostgpu.replay.plane import ControlPlane, Refused
from ghostgpu.snapshot.durations import RUN_TIME, seconds_in
from ghostgpu.snapshot.model.objects import Manifest

BOUND_PODS = "/api/v1/pods?fieldSelector=spec.nodeName!="
_KILLED = 143
_INVALID = {
    "reason": "InvalidRunTime",
    "message": f"{RUN_TIME} is not a time such as 90s, 1h30m or 1d",
}


class Kubelets:
    """A pod on one of the nodes that are `down` does not start."""

    def __init__(
        self, plane: ControlPlane, run_seconds: tuple[float, float], down: Collection[str]
    ) -> None:
        self._plane = plane
        self._run_seconds = run_seconds
        self._down = down
        # By UID, each running pod that will end, as it was last seen.
        self._finite: dict[str, Manifest] = {}
        self._ends: list[tuple[float, str]] = []

    def see(self, event: str, pod: Manifest) -> None:
        metadata, phase = pod["metadata"], pod["status"].get("phase")
        is_over = phase in ("Succeeded", "Failed")
        was_timed = self._finite.pop(metadata["uid"], None)
        if event == "DELETED":
            return
        if "deletionTimestamp" in metadata:
            self._remove(pod, is_over=is_over)
        elif phase == "Pending" and pod["spec"]["nodeName"] not in self._down:
            self._set_status(pod, pod_states.running(pod, moment()))
        elif phase == "Running" and _is_finite(pod):
            self._finite[metadata["uid"]] = pod
            if not was_timed:
                self._time(pod)

    def end_what_is_due(self) -> float | None:
        """Returns the seconds until the next pod ends, if one will."""
        while self._ends and self._ends[0][0] <= time.monotonic():
            if pod := self._finite.get(heapq.heappop(self._ends)[1]):
                self._set_status(pod, pod_states.ended(pod, 0))
        return max(self._ends[0][0] - time.monotonic(), 0.001) if self._ends else None

    def _time(self, pod: Manifest) -> None:
        own = pod["metadata"].get("annotations", {}).get(RUN_TIME)
        seconds = random.uniform(*self._run_seconds) if own is None else seconds_in(own)
        if seconds is None:
            self._set_status(pod, pod_states.ended(pod, 1) | _INVALID)
        else:
            heapq.heappush(self._ends, (time.monotonic() + seconds, pod["metadata"]["uid"]))

    def _remove(self, pod: Manifest, *, is_over: bool) -> None:
        grace = pod["metadata"].get("deletionGracePeriodSeconds")
        if grace == pod_states.A_YEAR:
            return
        if not is_over:
            # A Job must not count it as a success.
            self._set_status(pod, pod_states.ended(pod, _KILLED))
        elif grace:
            only_it = {"uid": pod["metadata"]["uid"]}
            self._write("DELETE", pod, "", {"gracePeriodSeconds": 0, "preconditions": only_it})

    def _set_status(self, pod: Manifest, status: dict[str, Any]) -> None:
        # With the UID, the server refuses the patch if another pod has taken the name.
        body = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self._write("PATCH", pod, "/status", body)

    def _write(self, method: str, pod: Manifest, part: str, body: object) -> None:
        """It is refused only if the pod is gone."""
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}{part}"
        with suppress(Refused):
            self._plane.call(method, path, body)


def _is_finite(pod: Manifest) -> bool:
    """A Job's pod is, and so is any other that asks not to be restarted or gives its own time."""
    metadata = pod["metadata"]
    owners = metadata.get("ownerReferences", ())
    return pod_states.CAPTURED not in metadata.get("annotations", ()) and (
        any(each["kind"].endswith("Job") for each in owners)
        or pod["spec"].get("restartPolicy") != "Always"
        or RUN_TIME in metadata.get("annotations", ())
    )
