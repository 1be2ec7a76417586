"""What the input shows of a pod's volumes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.pods import Pod, PodVolume
from ghostgpu.snapshot.model.storage import (
    NO_PROVISIONER,
    ONE_POD,
    ZONE_LABELS,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from ghostgpu.snapshot.structs import Requirement, Term
from ghostgpu.transform.cluster.objects import Cluster

State = Literal[
    "bound",
    "waiting",
    "unseen",
    "volume-claim-missing",
    "volume-claim-not-made",
    "volume-claim-deleting",
    "volume-lost",
    "volume-unbound",
]
"""One that is `waiting` is bound once its pod has a node. The long ones are meanings of phrases,
and with those a scheduler tries no node."""

# CSINodes, storage capacities and inline disks decide these, and a case holds none of them.
_NOT_CAPTURED = {"volume-count", "volume-storage", "volume-disk", "volume-driver"}


class Mount(NamedTuple):
    name: str
    state: State
    claim: PersistentVolumeClaim | None = None
    volume: PersistentVolume | None = None
    # Of one that is waiting: where a volume could be had for it, unless that is anywhere.
    places: list[Term] | None = None

    @property
    def refusal(self) -> str | None:
        """In the scheduler's words."""
        if not (forms := phrases.table()["scheduler"].get(self.state)):
            return None
        name = (
            self.claim.spec.volume_name if self.claim and self.state == "volume-lost" else self.name
        )
        return phrases.Phrase(self.state, forms[0], (name,)).text

    @property
    def is_provisioning(self) -> bool:
        chosen = self.claim and self.claim.metadata.annotations.selected_node
        return self.state == "waiting" and bool(chosen)

    @property
    def is_for_one_pod(self) -> bool:
        return self.claim is not None and ONE_POD in self.claim.spec.access_modes

    def requirements(self) -> Iterator[tuple[str, list[Term]]]:
        """A node must meet one term of each, or it is refused with the phrase of that meaning."""
        if self.places is not None:
            yield "volume-none", self.places or [Term()]
        if not self.volume:
            return
        if (affinity := self.volume.spec.node_affinity) and affinity.required:
            terms = affinity.required.node_selector_terms
            yield "volume-elsewhere", [Term(each.match_expressions) for each in terms]
        nowhere = Term([Requirement(key, "DoesNotExist") for key in ZONE_LABELS])
        for key, value in self.volume.metadata.labels.items():
            if key in ZONE_LABELS:
                zones = value.split("__")
                renamed = [
                    Requirement(key, "DoesNotExist"),
                    Requirement(ZONE_LABELS[key], "In", zones),
                ]
                yield "volume-zone", [Term([Requirement(key, "In", zones)]), Term(renamed), nowhere]


class Volumes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._claims = {each.key: each for each in cluster[PersistentVolumeClaim]}
        self._volumes = {each.metadata.name: each for each in cluster[PersistentVolume]}
        self._classes = {each.metadata.name: each for each in cluster[StorageClass]}
        self._available: dict[str, list[PersistentVolume]] = defaultdict(list)
        for volume in self._volumes.values():
            if volume.status.phase in ("Available", "Pending", ""):
                self._available[volume.spec.storage_class_name].append(volume)

    def of(self, pod: Pod) -> list[Mount]:
        if not pod.volumes:
            return [Mount("", "unseen")] if pod.spec.has_volume_claims else []
        return [self._mount(each, pod) for each in pod.volumes]

    def are_reproduced(self, pod: Pod) -> bool:
        is_seen = all(each.state != "unseen" for each in self.of(pod))
        return is_seen and _NOT_CAPTURED.isdisjoint(phrases.meanings(pod.reasons))

    def _mount(self, given: PodVolume, pod: Pod) -> Mount:
        claim = self._claims.get((pod.namespace, given.claim))

        def absent(stored: type | None, state: State) -> Mount:
            """That it is not in the input proves nothing, unless the cluster says so too."""
            is_sure = stored and given.claim and self._cluster.was_listed(stored)
            is_said = state in phrases.meanings(pod.reasons)
            return Mount(given.claim, state if is_sure or is_said else "unseen", claim)

        if not claim:
            if given.is_ephemeral:
                return absent(None, "volume-claim-not-made")
            return absent(PersistentVolumeClaim, "volume-claim-missing")
        if claim.metadata.deletion_timestamp:
            return Mount(given.claim, "volume-claim-deleting", claim)
        if claim.is_bound:
            volume = self._volumes.get(claim.spec.volume_name)
            return (
                Mount(given.claim, "bound", claim, volume)
                if volume
                else absent(PersistentVolume, "volume-lost")
            )
        of_class = self._classes.get(claim.class_name)
        if (
            of_class
            and of_class.volume_binding_mode == "WaitForFirstConsumer"
            and not claim.spec.volume_name
        ):
            has_volumes = self._volumes or self._cluster.was_listed(PersistentVolume)
            is_seen = has_volumes or of_class.provisioner != NO_PROVISIONER
            places = self._places(of_class) if has_volumes else None
            return Mount(given.claim, "waiting" if is_seen else "unseen", claim, places=places)
        # One from a workload file has had no time to be bound.
        if claim.status.phase and (of_class or not claim.class_name or claim.spec.volume_name):
            return Mount(given.claim, "volume-unbound", claim)
        return absent(StorageClass if claim.status.phase else None, "volume-unbound")

    def _places(self, of_class: StorageClass) -> list[Term] | None:
        places = [
            Term(
                [
                    Requirement(each.key, "In", each.values)
                    for each in topology.match_label_expressions
                ]
            )
            for topology in of_class.allowed_topologies
        ]
        if of_class.provisioner == NO_PROVISIONER:
            places = []
        elif not places:
            return None
        for volume in self._available[of_class.metadata.name]:
            if not ((affinity := volume.spec.node_affinity) and affinity.required):
                return None
            places += affinity.required.node_selector_terms
        return places

    def in_use(self, pods: list[Pod]) -> Cluster:
        """The cluster with only these pods' claims, and the volumes that those have or may get."""
        mounts = [m for pod in pods if pod.volumes for m in self.of(pod) if m.state != "unseen"]
        claims = {each.claim.key: each.claim for each in mounts if each.claim}
        named = {claim.spec.volume_name for claim in claims.values()}
        volumes = (
            v for n, v in self._volumes.items() if n in named or v.status.phase == "Available"
        )
        cluster = self._cluster.having(PersistentVolumeClaim, (claims[k] for k in sorted(claims)))
        return cluster.having(PersistentVolume, volumes)
