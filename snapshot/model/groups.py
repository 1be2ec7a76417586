"""What Kueue, Volcano and KAI have in common: groups of pods that wait in a queue."""

from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import field

from ghostgpu.snapshot.model import cutting
from ghostgpu.snapshot.model.marks import (
    DROPPED,
    Count,
    NamespaceName,
    OwnName,
    derived,
    hook,
    name_of,
)
from ghostgpu.snapshot.model.objects import (
    Condition,
    KindName,
    Owner,
    Served,
    Stored,
    seconds,
)
from ghostgpu.snapshot.model.pods import Pod, QueueName, RoleName
from ghostgpu.snapshot.model.registry import STORED, Kind
from ghostgpu.snapshot.structs import Fields

QUEUE = name_of("queue", "queues")
TOPOLOGY = name_of("topology")
TopologyName = Annotated[str, TOPOLOGY]


class Role(Fields):
    """So many like pods. `template` is cut like a pod, and has no name."""

    name: RoleName
    template: Pod
    count: Count = 1


class Group(Stored):
    """`age` is how long ago `since` was: when it last started, or else when it was made."""

    namespace: NamespaceName
    name: OwnName
    queue: QueueName = ""
    owner_kind: KindName = ""
    owner: Annotated[str, derived("owner")] = ""
    created: Annotated[int, hook("order", "created")] = 0
    since: Annotated[int, DROPPED] = 0
    age: Annotated[int, hook("age")] = 0
    # Only those that are unmet.
    conditions: list[Condition] = field(default_factory=list, name="said")


@dataclass(frozen=True, eq=False)
class QueueingProgram:
    """All that other code may know of one. `group` and `queue` are the structs of those kinds.

    One with `schedulers` places its groups' pods itself. One without admits a workload before its
    pods are made, and marks it with labels and gates of its `domain`.
    """

    name: str
    title: str
    binary: str
    group: type[Group]
    queue: type[Stored]
    schedulers: tuple[str, ...] = ()
    domain: str = ""

    def __post_init__(self) -> None:
        QUEUEING_PROGRAMS[self.name] = self

    @property
    def group_kind(self) -> Kind:
        return STORED[self.group]


QUEUEING_PROGRAMS: dict[str, QueueingProgram] = {}


def program_for(pod: Pod, *more_labels: str) -> QueueingProgram | None:
    """The one that its labels, gates or scheduler show to have a say. Admission comes first."""
    marks = {each.partition("/")[0] for each in (*pod.spec.gates, *pod.labels, *more_labels)}
    admitting = (
        each for each in QUEUEING_PROGRAMS.values() if each.domain and each.domain in marks
    )
    return next(admitting, None) or scheduler_of(pod)


def scheduler_of(pod: Pod) -> QueueingProgram | None:
    name = pod.spec.scheduler_name
    return next((each for each in QUEUEING_PROGRAMS.values() if name in each.schedulers), None)


def group_fields(given: Served) -> dict[str, Any]:
    owners = sorted(given.metadata.owner_references, key=lambda each: not each.controller)
    owner, created = next(iter(owners), Owner()), seconds(given.metadata.creation_timestamp)
    names = {"namespace": given.key[0], "name": given.key[1]}
    return names | {
        "owner_kind": owner.kind,
        "owner": owner.name,
        "created": created,
        "since": created,
    }


def template_of(given: cutting.Pod, within: Served) -> Pod:
    given.metadata.namespace = within.key[0]
    kept = given.kept()
    kept.name = ""
    return kept
