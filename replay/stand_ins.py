"""The threads in which the stand-ins for kubelets and for a storage driver work."""

from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import msgspec

from ghostgpu.replay.kubelets import BOUND_PODS, Kubelets
from ghostgpu.replay.plane import ControlPlane, Refused
from ghostgpu.replay.provisioning import CLAIMS, provision
from ghostgpu.snapshot.model.registry import STORED
from ghostgpu.snapshot.model.storage import PersistentVolumeClaim, StorageClass

_LONGEST_PAUSE = 1.0


class StandIns:
    """They end with the plane. `failure` is what ended one of them."""

    def __init__(self, plane: ControlPlane, kubelets: Kubelets) -> None:
        self.failure: Exception | None = None
        self._plane = plane
        self._kubelets = kubelets
        self._events: SimpleQueue[dict[str, Any]] = SimpleQueue()
        claims = plane.items(STORED[PersistentVolumeClaim]).values()
        self._captured_claims = {each["metadata"]["uid"] for each in claims}
        jobs = (self._work, lambda: self._watch(BOUND_PODS), lambda: self._watch(CLAIMS))
        self._threads = [Thread(target=self._repeat, args=[job], daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def join(self) -> None:
        """Once the plane has stopped."""
        self._events.put({"type": "ERROR", "object": {"kind": ""}})
        for thread in self._threads:
            thread.join()

    def _repeat(self, job: Callable[[], None]) -> None:
        try:
            while not self.failure:
                job()
        except Exception as error:
            self.failure = self.failure or error

    def _watch(self, path: str) -> None:
        for line in self._plane.watch(path):
            self._events.put(msgspec.json.decode(line))

    def _work(self) -> None:
        pause = self._kubelets.end_what_is_due()
        try:
            event = self._events.get(timeout=min(pause or _LONGEST_PAUSE, _LONGEST_PAUSE))
        except Empty:
            self._plane.processes.trim_logs()
            return
        item = event["object"]
        if item["kind"] == "Pod":
            self._kubelets.see(event["type"], item)
        elif item["kind"] == "PersistentVolumeClaim" and not item["spec"].get("volumeName"):
            with suppress(Refused):
                provision(self._plane, self._is_due)

    def _is_due(self, claim: Any) -> bool:
        """A claim that the source's driver had not served stays unbound here too."""
        found = self._plane.items(STORED[StorageClass]).get(
            ("", claim["spec"].get("storageClassName"))
        )
        is_new = claim["metadata"]["uid"] not in self._captured_claims
        return is_new and bool(found and found["volumeBindingMode"] == "Immediate")
