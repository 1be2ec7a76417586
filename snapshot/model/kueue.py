"""Kueue's queues and flavors. What `v1beta1` spells otherwise is stored as `v1beta2` has it."""

from functools import partial
from typing import Annotated

from msgspec import field

from ghostgpu.snapshot.model.groups import QUEUE, TOPOLOGY, TopologyName
from ghostgpu.snapshot.model.marks import (
    DROPPED,
    KEPT,
    NODE_KEY,
    NODE_LABELS,
    Count,
    hook,
    name_of,
    one_of,
)
from ghostgpu.snapshot.model.objects import Condition, Object, Selection, Taints, Tolerations
from ghostgpu.snapshot.model.pods import QueueName
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields

API_VERSION = "kueue.x-k8s.io/v1beta2"
kueue_kind = partial(kind, API_VERSION, older_versions=("v1beta1", "v1alpha1"), load=Load.QUEUES)
_FLAVOR, _CHECK = name_of("flavor"), name_of("check")
FlavorName = Annotated[str, _FLAVOR]
CheckName = Annotated[str, _CHECK]
ResourceName = Annotated[str, hook("resource")]
_Amount = Annotated[str | int | None, hook("amount")]
LevelKey = Annotated[str, NODE_KEY]
_Stop = Annotated[str, one_of("None", "Hold", "HoldAndDrain")]
_Policy = Annotated[str, one_of("Never", "Any", "LowerPriority", "LowerOrNewerEqualPriority")]
_Search = Annotated[str, one_of("MayStopSearch", "TryNextFlavor")]


class Level(Fields):
    node_label: LevelKey = ""


class Levels(Fields):
    levels: list[Level] = []


@kueue_kind("topologies", alias=TOPOLOGY)
class Topology(Object):
    spec: Levels = field(default_factory=Levels)


class FlavorSpec(Fields):
    node_labels: Annotated[dict[str, str], NODE_LABELS] = {}
    node_taints: Taints = []
    tolerations: Tolerations = []
    topology_name: TopologyName = ""


@kueue_kind("resourceflavors", alias=_FLAVOR)
class ResourceFlavor(Object):
    spec: FlavorSpec | None = None


class CheckSpec(Fields):
    controller_name: Annotated[str, name_of("gate", "gates")] = ""


class Conditions(Fields):
    conditions: list[Condition] = []

    def has(self, kind: str, status: str = "True") -> bool:
        return any((each.type, each.status) == (kind, status) for each in self.conditions)


@kueue_kind("admissionchecks", alias=_CHECK)
class AdmissionCheck(Object):
    spec: CheckSpec = field(default_factory=CheckSpec)
    status: Conditions = field(default_factory=Conditions)


class Quota(Fields):
    """`total` is what is in use, in a status."""

    name: ResourceName = ""
    nominal_quota: _Amount = None
    borrowing_limit: _Amount = None
    lending_limit: _Amount = None
    total: _Amount = None


class FlavorQuotas(Fields):
    name: FlavorName = ""
    resources: list[Quota] = []


class ResourceGroup(Fields):
    covered_resources: list[ResourceName] = []
    flavors: list[FlavorQuotas] = []


class CohortSpec(Fields):
    parent_name: QueueName = ""
    parent: Annotated[str, DROPPED] = ""
    resource_groups: list[ResourceGroup] = []

    def __post_init__(self) -> None:
        self.parent_name, self.parent = self.parent_name or self.parent, ""


@kueue_kind("cohorts", alias=QUEUE)
class Cohort(Object):
    spec: CohortSpec = field(default_factory=CohortSpec)


class WithinCohort(Fields):
    policy: _Policy = ""
    max_priority_threshold: Annotated[int | None, KEPT] = None


class Preemption(Fields):
    reclaim_within_cohort: _Policy = ""
    within_cluster_queue: _Policy = ""
    borrow_within_cohort: WithinCohort | None = None


class Fungibility(Fields):
    when_can_borrow: _Search = ""
    when_can_preempt: _Search = ""

    def __post_init__(self) -> None:
        older = {"Borrow": "MayStopSearch", "Preempt": "MayStopSearch"}
        self.when_can_borrow = older.get(self.when_can_borrow, self.when_can_borrow)
        self.when_can_preempt = older.get(self.when_can_preempt, self.when_can_preempt)


class CheckRule(Fields):
    name: CheckName = ""
    on_flavors: list[FlavorName] = []


class CheckRules(Fields):
    admission_checks: list[CheckRule] = []


class ClusterQueueSpec(Fields):
    cohort_name: QueueName = ""
    cohort: Annotated[str, DROPPED] = ""
    resource_groups: list[ResourceGroup] = []
    namespace_selector: Selection | None = None
    queueing_strategy: Annotated[str, one_of("StrictFIFO", "BestEffortFIFO")] = ""
    stop_policy: _Stop = ""
    preemption: Preemption | None = None
    flavor_fungibility: Fungibility | None = None
    admission_checks_strategy: CheckRules | None = None
    admission_checks: Annotated[list[str], DROPPED] = []

    def __post_init__(self) -> None:
        self.cohort_name, self.cohort = self.cohort_name or self.cohort, ""
        if self.admission_checks:
            self.admission_checks_strategy = CheckRules(list(map(CheckRule, self.admission_checks)))
            self.admission_checks = []

    @property
    def checks(self) -> list[CheckRule]:
        return (self.admission_checks_strategy or CheckRules()).admission_checks


class ClusterQueueStatus(Conditions):
    flavors_reservation: list[FlavorQuotas] = []
    pending_workloads: Count = 0


@kueue_kind("clusterqueues", alias=QUEUE)
class ClusterQueue(Object):
    spec: ClusterQueueSpec = field(default_factory=ClusterQueueSpec)
    status: ClusterQueueStatus = field(default_factory=ClusterQueueStatus)


class LocalQueueSpec(Fields):
    cluster_queue: QueueName = ""
    stop_policy: _Stop = ""


@kueue_kind("localqueues", alias=QUEUE, is_namespaced=True)
class LocalQueue(Object):
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)
