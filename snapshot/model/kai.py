"""KAI Scheduler's queues, groups and topologies."""

from functools import partial
from typing import Annotated

from msgspec import field
from msgspec.structs import astuple

from ghostgpu.snapshot.model.core import PriorityName
from ghostgpu.snapshot.model.groups import (
    QUEUE,
    TOPOLOGY,
    Group,
    QueueingProgram,
    TopologyName,
    group_fields,
)
from ghostgpu.snapshot.model.kueue import Levels
from ghostgpu.snapshot.model.marks import KEPT, NODE_KEY, hook, one_of
from ghostgpu.snapshot.model.objects import (
    Condition,
    Meta,
    Object,
    Served,
    ServedMetadata,
    seconds,
)
from ghostgpu.snapshot.model.pods import QueueName, RoleName
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields

GROUP_API_VERSION = "scheduling.run.ai/v2alpha2"
SCHEDULERS = ("kai-scheduler", "runai-scheduler")
POOL_LABEL = "kai.scheduler/node-pool"
LAST_START = "kai.scheduler/last-start-timestamp"
_kind = partial(kind, load=Load.QUEUES)
_Number = Annotated[float, KEPT]
_Duration = Annotated[str, hook("form", "duration")]
_Pool = Annotated[str, hook("label_value", POOL_LABEL)]


@_kind("kai.scheduler/v1alpha1", "topologies", alias=TOPOLOGY)
class Topology(Object):
    spec: Levels = field(default_factory=Levels)


class Share(Fields):
    """In cards, millicores or megabytes. -1 is no limit, and so one that is not set is 0."""

    quota: _Number = 0
    limit: _Number = 0
    over_quota_weight: _Number = 0


class Shares(Fields):
    gpu: Share = field(default_factory=Share)
    cpu: Share = field(default_factory=Share)
    memory: Share = field(default_factory=Share)


class QueueSpec(Fields):
    parent_queue: QueueName = ""
    resources: Shares = field(default_factory=Shares)
    priority: Annotated[int | None, KEPT] = None
    preempt_min_runtime: _Duration = ""
    reclaim_min_runtime: _Duration = ""


class PoolLabel(Fields):
    pool: _Pool = field(default="", name=POOL_LABEL)


class QueueMeta(Meta):
    labels: PoolLabel | None = None


@_kind("scheduling.run.ai/v2", "queues", alias=QUEUE)
class Queue(Object):
    metadata: QueueMeta = field(default_factory=QueueMeta)
    spec: QueueSpec = field(default_factory=QueueSpec)


class Constraint(Fields):
    topology: TopologyName = ""
    required_topology_level: Annotated[str, NODE_KEY] = ""
    preferred_topology_level: Annotated[str, NODE_KEY] = ""


class SubGroup(Fields):
    name: RoleName = ""
    min_member: Annotated[int | None, KEPT] = None
    min_sub_group: Annotated[int | None, KEPT] = None
    parent: RoleName = ""
    topology_constraint: Constraint | None = None


class GroupSpec(Fields):
    min_member: Annotated[int | None, KEPT] = None
    min_sub_group: Annotated[int | None, KEPT] = None
    priority_class_name: PriorityName = ""
    preemptibility: Annotated[str, one_of("preemptible", "non-preemptible")] = ""
    topology_constraint: Constraint | None = None
    sub_groups: list[SubGroup] = []


class PodGroup(Group):
    spec: GroupSpec = field(default_factory=GroupSpec)
    pool: _Pool = ""


class _ServedSpec(GroupSpec):
    queue: str = ""


class _Annotations(Fields):
    last_start: str = field(default="", name=LAST_START)


class _Metadata(ServedMetadata):
    annotations: _Annotations = field(default_factory=_Annotations)


class _Condition(Fields):
    message: str = ""


class _Status(Fields):
    scheduling_conditions: list[_Condition] = []


@_kind(GROUP_API_VERSION, "podgroups", alias="group", stored=PodGroup, is_namespaced=True)
class ServedPodGroup(Served):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _ServedSpec = field(default_factory=_ServedSpec)
    status: _Status = field(default_factory=_Status)

    def cut(self) -> PodGroup:
        kept = PodGroup(
            **group_fields(self),
            queue=self.spec.queue,
            conditions=[
                Condition("Unschedulable", c.message)
                for c in self.status.scheduling_conditions[-1:]
            ],
            spec=GroupSpec(*astuple(self.spec)[:-1]),
            pool=self.metadata.labels.get(POOL_LABEL, ""),
        )
        kept.since = seconds(self.metadata.annotations.last_start) or kept.since
        return kept


KAI = QueueingProgram("kai", "KAI", "kai-scheduler", PodGroup, Queue, SCHEDULERS)
