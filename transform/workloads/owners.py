"""Who owns a pod, and what has been said of an object."""

from collections import defaultdict
from functools import cache

import msgspec

from ghostgpu.snapshot.model.controllers import CONTROLLERS, Controller
from ghostgpu.snapshot.model.events import Event
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster.objects import Cluster

_DEEPEST = 8


class Named(msgspec.Struct, frozen=True):
    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.kind} {self.name}"


class Owners:
    def __init__(self, cluster: Cluster) -> None:
        self.controllers: dict[Named, Controller] = {
            Named(stored.__name__, *each.key): each
            for stored in CONTROLLERS
            for each in cluster[stored]
        }
        self.events: dict[Named, list[Event]] = defaultdict(list)
        for event in cluster[Event]:
            about = event.subject
            is_global = about.kind in ("NodeClaim", "NodePool")
            self.events[
                Named(about.kind, None if is_global else about.namespace, about.name)
            ].append(event)
        self.top = cache(self._top)

    def _top(self, named: Named) -> Named:
        for _ in range(_DEEPEST):
            controller = self.controllers.get(named)
            if not (owner := controller and controller.metadata.controller):
                break
            named = Named(owner.kind, named.namespace, owner.name)
        return named

    def workload(self, pod: Pod) -> Named:
        return self.top(direct_owner(pod))

    def family(self, pod: Pod) -> str | None:
        """The same for the pods of all of a Deployment's ReplicaSets, seen or not."""
        if pod.controller_kind != "ReplicaSet":
            return None
        if (top := self.workload(pod)).kind != "ReplicaSet":
            return repr(top)
        labels = {key: value for key, value in pod.labels.items() if key != "pod-template-hash"}
        return repr((pod.namespace, labels)) if labels and labels != pod.labels else None


def direct_owner(pod: Pod) -> Named:
    if pod.controller and pod.controller_kind != "Node":
        return Named(pod.controller_kind, pod.namespace, pod.controller)
    return Named("Pod", pod.namespace, pod.name)
