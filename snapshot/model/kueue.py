"""Kueue's queues and Workloads. What `v1beta1` spells otherwise is stored as `v1beta2` has it."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from msgspec import field

from ghostgpu.snapshot.model import cutting, served
from ghostgpu.snapshot.model.groups import (
    QUEUE,
    TOPOLOGY,
    Group,
    Role,
    TopologyName,
    group_fields,
    template_of,
)
from ghostgpu.snapshot.model.marks import (
    DROPPED,
    KEPT,
    NODE_KEY,
    NODE_LABELS,
    Count,
    Flag,
    Quantities,
    hook,
    name_of,
    one_of,
)
from ghostgpu.snapshot.model.objects import (
    Condition,
    Object,
    Said,
    Selection,
    Served,
    Taints,
    Tolerations,
)
from ghostgpu.snapshot.model.pods import QueueName
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields

API_VERSION = "kueue.x-k8s.io/v1beta2"
_kind = partial(kind, API_VERSION, older_versions=("v1beta1", "v1alpha1"), load=Load.QUEUES)
_FLAVOR, _CHECK = name_of("flavor"), name_of("check")
_FlavorName = Annotated[str, _FLAVOR]
_CheckName = Annotated[str, _CHECK]
_Resource = Annotated[str, hook("resource")]
_Amount = Annotated[str | int | None, hook("amount")]
_Level = Annotated[str, NODE_KEY]
_Stop = Annotated[str, one_of("None", "Hold", "HoldAndDrain")]
_Policy = Annotated[str, one_of("Never", "Any", "LowerPriority", "LowerOrNewerEqualPriority")]
_Search = Annotated[str, one_of("MayStopSearch", "TryNextFlavor")]


class Level(Fields):
    node_label: _Level = ""


class Levels(Fields):
    levels: list[Level] = []


@_kind("topologies", alias=TOPOLOGY)
class Topology(Object):
    spec: Levels = field(default_factory=Levels)


class FlavorSpec(Fields):
    node_labels: Annotated[dict[str, str], NODE_LABELS] = {}
    node_taints: Taints = []
    tolerations: Tolerations = []
    topology_name: TopologyName = ""


@_kind("resourceflavors", alias=_FLAVOR)
class ResourceFlavor(Object):
    spec: FlavorSpec | None = None


class CheckSpec(Fields):
    controller_name: Annotated[str, name_of("gate", "gates")] = ""


class Conditions(Fields):
    conditions: list[Condition] = []

    def has(self, kind: str, status: str = "True") -> bool:
        return any((each.type, each.status) == (kind, status) for each in self.conditions)


@_kind("admissionchecks", alias=_CHECK)
class AdmissionCheck(Object):
    spec: CheckSpec = field(default_factory=CheckSpec)
    status: Conditions = field(default_factory=Conditions)


class Quota(Fields):
    """`total` is what is in use, in a status."""

    name: _Resource = ""
    nominal_quota: _Amount = None
    borrowing_limit: _Amount = None
    lending_limit: _Amount = None
    total: _Amount = None


class FlavorQuotas(Fields):
    name: _FlavorName = ""
    resources: list[Quota] = []


class ResourceGroup(Fields):
    covered_resources: list[_Resource] = []
    flavors: list[FlavorQuotas] = []


class CohortSpec(Fields):
    parent_name: QueueName = ""
    parent: Annotated[str, DROPPED] = ""
    resource_groups: list[ResourceGroup] = []

    def __post_init__(self) -> None:
        self.parent_name, self.parent = self.parent_name or self.parent, ""


@_kind("cohorts", alias=QUEUE)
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
    name: _CheckName = ""
    on_flavors: list[_FlavorName] = []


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


@_kind("clusterqueues", alias=QUEUE)
class ClusterQueue(Object):
    spec: ClusterQueueSpec = field(default_factory=ClusterQueueSpec)
    status: ClusterQueueStatus = field(default_factory=ClusterQueueStatus)


class LocalQueueSpec(Fields):
    cluster_queue: QueueName = ""
    stop_policy: _Stop = ""


@_kind("localqueues", alias=QUEUE, is_namespaced=True)
class LocalQueue(Object):
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)


class Place(Fields):
    """So many pods in the domain that has these labels."""

    labels: Annotated[dict[str, str], NODE_LABELS]
    count: Count = 0


class Flavored(Fields):
    resource: _Resource
    flavor: _FlavorName


class PodSet(Role):
    """`total` is what Kueue charges for all its pods, where Kueue has said so."""

    min_count: Count = 0
    required: _Level = ""
    preferred: _Level = ""
    is_unconstrained: Flag = False
    total: Quantities = {}
    flavors: list[Flavored] = []
    levels: list[_Level] = []
    places: list[Place] = []


class CheckState(Fields):
    name: _CheckName = ""
    state: Annotated[str, one_of("Pending", "Ready", "Retry", "Rejected")] = ""


class Queued(Group):
    """It holds quota if it has a `cluster_queue`."""

    pod_sets: list[PodSet] = []
    priority: Count = 0
    is_inactive: Flag = False
    cluster_queue: QueueName = ""
    is_admitted: Flag = False
    checks: list[CheckState] = []


class _Request(Fields):
    required: str = ""
    preferred: str = ""
    unconstrained: bool = False


class _Individual(Fields):
    prefix: str = ""
    roots: list[str] = []
    suffix: str = ""


class _Values(Fields):
    universal: str = ""
    individual: _Individual | None = None

    def at(self, place: int) -> str:
        """A name is joined first, since its parts could be neither aliased nor matched."""
        if (split := self.individual) is None:
            return self.universal
        return split.prefix + "".join(split.roots[place : place + 1]) + split.suffix


class _Counts(Fields):
    universal: int = 0
    individual: list[int] = []


class _Slice(Fields):
    values_per_level: list[_Values] = []
    pod_counts: _Counts = field(default_factory=_Counts)


class _Domain(Fields):
    values: list[str] = []
    count: int = 0


class _Layout(Fields):
    levels: list[str] = []
    slices: list[_Slice] = []
    domains: list[_Domain] = []

    def places(self) -> Iterator[Place]:
        for domain in self.domains:
            yield Place(dict(zip(self.levels, domain.values, strict=False)), domain.count)
        for piece in self.slices:
            counts, levels = piece.pod_counts, piece.values_per_level
            sizes = (len(each.individual.roots) for each in levels if each.individual)
            for n in range(max(sizes, default=1)):
                labels = dict(zip(self.levels, (each.at(n) for each in levels), strict=False))
                yield Place(labels, sum(counts.individual[n : n + 1]) or counts.universal)


class _Part(Fields):
    """A pod set, its assignment or its requests."""

    name: str = "main"
    count: int | None = None
    min_count: int = 0
    template: cutting.Pod = field(default_factory=cutting.Pod)
    topology_request: _Request = field(default_factory=_Request)
    resources: dict[str, str] = {}
    resource_usage: dict[str, str] = {}
    flavors: dict[str, str] = {}
    topology_assignment: _Layout = field(default_factory=_Layout)


class _Spec(Fields):
    queue_name: str = ""
    pod_sets: list[_Part] = []
    priority: int = 0
    active: bool = True


class _Admission(Fields):
    cluster_queue: str = ""
    pod_set_assignments: list[_Part] = []


class _Status(Fields):
    conditions: list[served.Condition] = []
    admission: _Admission = field(default_factory=_Admission)
    admission_checks: list[CheckState] = []
    resource_requests: list[_Part] = []


@_kind("workloads", alias="group", stored=Queued, is_namespaced=True)
class Workload(Served):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    def cut(self) -> Queued | None:
        status = self.status
        true = {each.type for each in status.conditions if each.status == "True"}
        refusals = (
            c for c in status.conditions if c.type == "QuotaReserved" and c.status != "True"
        )
        if "Finished" in true:
            return None
        return Queued(
            **group_fields(self),
            queue=self.spec.queue_name,
            said=[Said(each.reason, each.message) for each in refusals],
            pod_sets=list(map(self._pod_set, self.spec.pod_sets)),
            priority=self.spec.priority,
            is_inactive=not self.spec.active,
            cluster_queue=status.admission.cluster_queue,
            is_admitted="Admitted" in true,
            checks=status.admission_checks,
        )

    def _pod_set(self, given: _Part) -> PodSet:
        parts = self.status.admission.pod_set_assignments + self.status.resource_requests
        held = next((each for each in parts if each.name == given.name), _Part())
        counts = (held.count, given.count, 1)
        return PodSet(
            given.name,
            template_of(given.template, self),
            next(each for each in counts if each is not None),
            min_count=given.min_count,
            required=given.topology_request.required,
            preferred=given.topology_request.preferred,
            is_unconstrained=given.topology_request.unconstrained,
            total=held.resource_usage or held.resources,
            flavors=[Flavored(*each) for each in sorted(held.flavors.items())],
            levels=held.topology_assignment.levels,
            places=list(held.topology_assignment.places()),
        )
