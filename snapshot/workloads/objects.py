"""What a case holds of its workloads. A field that is not declared here is in no file.

Where a part has a name in Kubernetes, it keeps that name and form.
"""

from msgspec import field

from ghostgpu.snapshot.structs import Fields, NodeSelector, Requirement, Term

DEFAULT_SCHEDULER = "default-scheduler"
SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

Key = tuple[str, str]
"""A namespace and a name."""


class LabelSelector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def selects(self, labels: dict[str, str]) -> bool:
        is_equal = self.match_labels.items() <= labels.items()
        return is_equal and all(each.is_met_by(labels) for each in self.match_expressions)


class PreferredNodes(Fields):
    weight: int
    preference: Term


class NodeAffinity(Fields):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: list[PreferredNodes] = field(default_factory=list, name=_PREFERRED)


class PodTerm(Fields):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None
    # Merged into the selector when the pod is cut, as an API server does.
    match_label_keys: list[str] = []
    mismatch_label_keys: list[str] = []


class PreferredPods(Fields):
    weight: int
    pod_affinity_term: PodTerm


class PodAffinity(Fields):
    required: list[PodTerm] = field(default_factory=list, name=_REQUIRED)
    preferred: list[PreferredPods] = field(default_factory=list, name=_PREFERRED)


class Affinity(Fields):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(Fields):
    max_skew: int
    topology_key: str
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = ""
    node_taints_policy: str = ""
    match_label_keys: list[str] = []


class Toleration(Fields):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class HostPort(Fields):
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class PodSpec(Fields):
    """Like pods share one. `requests` are the whole pod's, as the scheduler adds them up."""

    requests: dict[str, str] = {}
    scheduler_name: str = DEFAULT_SCHEDULER
    gates: list[str] = []
    priority: int = 0
    priority_class_name: str = ""
    never_preempts: bool = False
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    spread: list[Spread] = []
    host_ports: list[HostPort] = []
    has_volume_claims: bool = False
    is_in_pod_group: bool = False
    required_features: list[str] = []

    @property
    def node_affinity(self) -> NodeAffinity:
        return (self.affinity and self.affinity.node_affinity) or NodeAffinity()

    @property
    def pod_affinity(self) -> PodAffinity:
        return (self.affinity and self.affinity.pod_affinity) or PodAffinity()

    @property
    def pod_anti_affinity(self) -> PodAffinity:
        return (self.affinity and self.affinity.pod_anti_affinity) or PodAffinity()

    @property
    def node_terms(self) -> list[Term]:
        """Required and preferred."""
        nodes = self.node_affinity
        required = nodes.required.node_selector_terms if nodes.required else []
        return [*required, *(each.preference for each in nodes.preferred)]

    @property
    def pod_terms(self) -> list[PodTerm]:
        """Of affinity and anti-affinity, required and preferred."""
        return [
            term
            for part in (self.pod_affinity, self.pod_anti_affinity)
            for term in (*part.required, *(each.pod_affinity_term for each in part.preferred))
        ]


class PodClaim(Fields):
    """`claim` is empty until one has been made from `template`."""

    name: str
    claim: str = ""
    template: str = ""


class Pod(Fields):
    """`created` and `started` only give an order. A redacted pod has `reasons` and no `message`."""

    namespace: str
    name: str
    spec: PodSpec
    labels: dict[str, str] = {}
    controller_kind: str = ""
    controller: str = ""
    created: int = 0
    started: int = 0
    node: str = ""
    nominated_node: str = ""
    is_terminating: bool = False
    is_preempted: bool = False
    claims: list[PodClaim] = []
    reason: str = ""
    message: str = ""
    reasons: dict[str, int] = {}

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def is_pending(self) -> bool:
        return not self.node and not self.is_terminating


class Cel(Fields):
    expression: str


class DeviceSelector(Fields):
    cel: Cel


class CapacityRequests(Fields):
    requests: dict[str, str] = {}


class DerivedAttribute(Fields):
    name: str
    expression: str


class Request(Fields):
    """A request, its `exactly`, or one of its `firstAvailable`."""

    name: str = ""
    exactly: "Request | None" = None
    first_available: "list[Request]" = []
    device_class_name: str = ""
    selectors: list[DeviceSelector] = []
    allocation_mode: str = ""
    count: int = 0
    admin_access: bool = False
    tolerations: list[Toleration] = []
    capacity: CapacityRequests | None = None
    derived_attributes: list[DerivedAttribute] = []


class Constraint(Fields):
    requests: list[str] = []
    match_attribute: str = ""
    distinct_attribute: str = ""


class AllocatedDevice(Fields):
    driver: str
    slice_pool: str = field(name="pool")
    device: str
    request: str = ""
    admin_access: bool = False
    consumed_capacity: dict[str, str] = {}


class Claim(Fields):
    """A ResourceClaim or a template of one.

    `withheld` is the `--keep` that its selectors need, where redaction had to leave them out.
    """

    namespace: str
    name: str
    requests: list[Request] = []
    constraints: list[Constraint] = []
    allocated: list[AllocatedDevice] = []
    node_selector: NodeSelector | None = None
    reserved_for: list[str] = []
    withheld: str = ""

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def choices(self) -> list[Request]:
        """The parts that name a class."""
        parts = (part for each in self.requests for part in (each.exactly, *each.first_available))
        return list(filter(None, parts))


class Namespace(Fields):
    name: str
    labels: dict[str, str] = {}


class PriorityClass(Fields):
    name: str
    value: int = 0
    never_preempts: bool = False
    is_default: bool = False


class Budget(Fields):
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: LabelSelector | None = None
    disruptions_allowed: int = 0


Workload = Pod | Claim | Namespace | PriorityClass | Budget
