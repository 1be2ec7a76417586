"""What Kueue, Volcano and KAI have in common: groups of pods that wait in a queue."""

from typing import Annotated, Any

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
from ghostgpu.snapshot.model.objects import KindName, Owner, Said, Served, Stored, seconds
from ghostgpu.snapshot.model.pods import Pod, QueueName, RoleName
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
    said: list[Said] = []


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
