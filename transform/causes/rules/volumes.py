"""A claim is missing or unbound, or its volume is where the cards are not."""

from collections.abc import Iterator

from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import kubectl
from ghostgpu.transform.causes.reported import by_scheduler, scheduler_phrases
from ghostgpu.transform.causes.rule import ANY_NODE, Explanation, rule
from ghostgpu.transform.causes.sentences import few, objects
from ghostgpu.transform.workloads.owners import Named

_STATES = {
    "volume-claim-missing": "does not exist",
    "volume-claim-not-made": "has not been created for it yet",
    "volume-claim-deleting": "is being deleted",
    "volume-lost": "is bound to a volume that does not exist",
    "volume-unbound": "is not bound, and no node is tried until it is",
}
_PROVISIONING = "has had a node chosen for it, and waits for its volume to be provisioned"


def _claims(subject: Subject, names: list[str]) -> list[Named]:
    return objects("PersistentVolumeClaim", subject.pod.namespace, names)


@rule("volume", gate="scheduler", advice="Read the claim's Events.", explains=ANY_NODE)
def claim_not_ready(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Its PersistentVolumeClaim is missing, unbound or still being provisioned."""
    mounts = [] if subject.is_placed else case.caveats.volumes.of(subject.pod)
    unready = [each for each in mounts if each.state in _STATES]
    if not unready and subject.state == "pending" and subject.has_room:
        unready = [each for each in mounts if each.is_provisioning]
    if not (mount := min(unready, key=lambda each: each.name, default=None)):
        return
    found = Explanation(
        f"PersistentVolumeClaim {mount.name} {_STATES.get(mount.state, _PROVISIONING)}.",
        _claims(subject, [mount.name]),
        command=subject.kubectl("describe", f"pvc/{mount.name}"),
    )
    if mount.state == "volume-claim-missing":
        command = kubectl("get", "pvc", "-n", subject.pod.namespace)
        found = found._replace(advice="Create the claim, or name one that exists.", command=command)
    yield found


@rule(
    "volume",
    gate="scheduler",
    advice="Add cards where the volume is, or make a volume where the cards are.",
)
def volume_elsewhere(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Its volume is in another zone than the cards, or on another node."""
    mounts = [each for each in case.caveats.volumes.of(subject.pod) if each.name]
    if barred := subject.barred.get("volume"):
        pinned = [each for each in mounts if any(each.requirements())]
        names = sorted({each.name for each in pinned})
        told = (
            f"no volume can be had there for PersistentVolumeClaim {few(names)}"
            if all(each.state == "waiting" for each in pinned)
            else f"the volume of PersistentVolumeClaim {few(names)} is in another zone or on "
            "another node"
        )
        yield Explanation(
            f"It would fit on {case.nodes_text(barred)}, but {told}.",
            _claims(subject, names),
            subject.basis,
            command=subject.kubectl("describe", f"pvc/{names[0]}"),
        )
    found = scheduler_phrases(subject, "volume")
    named = {each.names[0] for each in found if each.meaning.startswith("volume-claim")}
    claims = _claims(subject, sorted({each.name for each in mounts} or named))
    for each in by_scheduler(found, "pvc", "pv", "storageclasses"):
        yield each._replace(objects=claims)
