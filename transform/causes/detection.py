"""Finds what is stuck: pods that have not started, and controllers that have not made theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.controllers import Controller, DaemonSet, Deployment, Job
from ghostgpu.snapshot.model.events import Event
from ghostgpu.snapshot.model.objects import Key, Message
from ghostgpu.snapshot.model.pods import KUEUE_LABEL, PastedPod, Pod, PodSpec, RejectedPod
from ghostgpu.transform.causes.answers import State
from ghostgpu.transform.causes.gpu_requests import accelerator, gpu_request
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.queues.queued import QueuedGroup
from ghostgpu.transform.workloads.admission import Admission
from ghostgpu.transform.workloads.owners import Named, Owners, direct_owner

FRESH = 1
"""The age of whatever is less than a minute old."""
_NO_SPEC = PodSpec()


class StuckPod(NamedTuple):
    """Where no pod has been made, `pod` is the template, and `number` how many are missing."""

    workload: Named
    state: State
    pod: Pod
    said: Sequence[Message] = ()
    number: int = 1
    controller: Controller | None = None
    queued: QueuedGroup | None = None

    @property
    def is_placed(self) -> bool:
        return self.state in ("rejected", "starting")


class Finder:
    def __init__(self, cluster: Cluster, owners: Owners) -> None:
        self._cluster = cluster
        self._owners = owners
        self._made = Counter(
            direct_owner(p) for p in cluster.pods + cluster[PastedPod] if not p.is_terminating
        )
        self._admission = Admission(cluster)
        self._down = {node.name for node in cluster.nodes if not node.ready}
        self._unplaced = sum(not pod.node for pod in cluster.all_pods)
        self._births: dict[Named, list[int]] = defaultdict(list)
        for pod in cluster.pods if cluster[RejectedPod] else ():
            self._births[direct_owner(pod)] += [pod.created] * bool(pod.node)
        self._has_pods = any(pod.node for pod in cluster.pods) or cluster.was_listed(Pod)

    def asked(self, keys: set[Key]) -> Iterator[StuckPod]:
        for pod in self._cluster.pods:
            if pod.key in keys:
                yield self._waiting(pod, "pending" if pod.reasons else "asked")

    def stuck(self) -> Iterator[StuckPod]:
        for pod in self._cluster.all_pods:
            if (state := self._state(pod)) and self._wants_cards(
                found := self._waiting(pod, state)
            ):
                yield found
        yield from self._unmade()
        yield from self._only_spoken_of()

    def _waiting(self, pod: Pod, state: State) -> StuckPod:
        said = self._owners.events.get(Named("Pod", *pod.key), [])
        return StuckPod(self._owners.workload(pod), state, pod, said)

    def _state(self, pod: Pod) -> State | None:
        if pod.part or pod.is_terminating:
            return None
        if isinstance(pod, RejectedPod):
            return None if self._has_recovered(pod) else "rejected"
        if not pod.node:
            return "pending"
        if not pod.is_starting:
            return None
        is_troubled = Named("Pod", *pod.key) in self._owners.events
        is_routine = all(each.reason == "ContainerCreating" for each in pod.containers)
        # With no word from a kubelet, only a long wait says that something is wrong.
        has_waited = pod.age > FRESH and (bool(pod.containers) or pod.node in self._down)
        return "starting" if is_troubled or has_waited or not is_routine else None

    def _has_recovered(self, pod: Pod) -> bool:
        """A rejected pod stays until someone deletes it, long after another has taken its place."""
        owner = direct_owner(pod)
        if owner.kind == "Pod":
            return False
        running = sum(created >= pod.created for created in self._births[owner])
        if controller := self._owners.controllers.get(owner):
            placed = max(running, controller.status.ready_replicas)
            return not controller.has("Failed") and placed >= controller.wanted
        was_dropped = any(self._cluster.was_listed(each) for each in (Job, Deployment))
        return bool(running) or (was_dropped and owner.kind in ("Job", "ReplicaSet"))

    def _wants_cards(self, found: StuckPod) -> bool:
        pod = found.pod
        if gpu_request(pod) or pod.claims:
            return True
        if not pod.form:
            return False
        # A paste may not show what a pod wants, and whoever pasted it had a reason.
        named = {
            name
            for each in found.said
            for phrase in phrases.phrases_in(
                "; ".join([*each.phrases, *getattr(each, "reasons", ())])
            )
            if phrase.meaning == "resource"
            for name in phrase.names
        }
        is_described = pod.form == "described"
        if pod.namespace.startswith("kube-") or (is_described and found.state == "starting"):
            return False
        return is_described or self._unplaced <= 1 or not named or any(map(accelerator, named))

    def _unmade(self) -> Iterator[StuckPod]:
        controllers = self._owners.controllers
        parents = {
            Named(owner.kind, named.namespace, owner.name)
            for named, each in controllers.items()
            if (owner := each.metadata.controller)
        }
        for named, each in controllers.items():
            template, status = each.spec.template, each.status
            if (
                not template
                or template.part
                or named in parents
                or each.metadata.deletion_timestamp
            ):
                continue
            if not (gpu_request(template) or template.claims):
                continue
            counted = (
                status.current_number_scheduled if isinstance(each, DaemonSet) else status.replicas
            )
            made = max(self._made[named], status.active, counted)
            said = [
                *self._refusals(named),
                *(c for c in status.conditions if c.reason == "FailedCreate"),
            ]
            missing = 0 if each.spec.paused else each.wanted - made
            # A StatefulSet makes its pods one at a time, and a Job waits after a failure.
            is_patient = (
                made and not isinstance(each, Job) and named.kind == "StatefulSet"
            ) or status.failed
            if missing > 0 and (said or each.spec.suspend or not is_patient):
                is_submitted = said or each.spec.suspend or made or self._has_pods
                state: State = "unmade" if is_submitted else "asked"
                template = replace(template, spec=self._admission.admitted(template.spec))
                if KUEUE_LABEL in each.metadata.labels:
                    template.labels = template.labels | {
                        KUEUE_LABEL: each.metadata.labels[KUEUE_LABEL]
                    }
                yield StuckPod(self._owners.top(named), state, template, said, missing, each)

    def _refusals(self, named: Named) -> list[Event]:
        return [each for each in self._owners.events.get(named, ()) if "Creat" in each.reason]

    def _only_spoken_of(self) -> Iterator[StuckPod]:
        """Owners that are known only by an Event, such as a RayCluster that a quota refuses."""
        for named in list(self._owners.events):
            is_known = named in self._owners.controllers or named.kind == "Pod"
            is_gone = named.kind in ("Job", "ReplicaSet") and self._cluster.was_listed(Job)
            said = self._refusals(named)
            if named.kind in ("Workload", "PodGroup") and not self._cluster.nodes:
                said = self._owners.events[named]
            if is_known or is_gone or not said:
                continue
            texts = " ".join(text for each in said for text in each.phrases)
            keys = {
                key.removeprefix("requests.")
                for key in texts.replace(",", " ").replace("=", " ").split()
            }
            if not self._has_pods or any(map(accelerator, keys)):
                nothing = replace(Pod(named.namespace or "", "", _NO_SPEC), form="listed")
                yield StuckPod(named, "unmade", nothing, said)
