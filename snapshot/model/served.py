"""The parts of a pod that are read from what a server gives. The rest is never decoded."""

from msgspec import field

from ghostgpu.snapshot.model import objects
from ghostgpu.snapshot.model.objects import Named
from ghostgpu.snapshot.model.pods import Affinity, HostPort, Spread
from ghostgpu.snapshot.structs import Fields, Toleration

Quantities = dict[str, str]


class Unread(Fields):
    """Only whether it is there matters."""


class Resources(Fields):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(HostPort):
    container_port: int = 0


class RestartRule(Fields):
    action: str = ""


class Mount(Fields):
    bind_mount_options: list[str] = []


class Container(Fields):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    restart_policy: str = ""
    restart_policy_rules: list[RestartRule] = []
    ports: list[Port] = []
    volume_mounts: list[Mount] = []


class ClaimSource(Fields):
    claim_name: str = ""


class Volume(Fields):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Unread | None = None


class ClaimReference(Fields):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Fields):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    overhead: Quantities = {}
    resources: Resources = field(default_factory=Resources)
    scheduler_name: str = ""
    scheduling_gates: list[Named] = []
    scheduling_group: Unread | None = None
    workload_ref: Unread | None = None
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[Spread] = []
    runtime_class_name: str = ""
    active_deadline_seconds: int | None = None
    host_network: bool = False
    host_users: bool = True
    volumes: list[Volume] = []
    resource_claims: list[ClaimReference] = []


class Held(Fields):
    """What a container, or a pod as a whole, has been given so far."""

    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities = {}


class State(Fields):
    reason: str = ""
    message: str = ""
    exit_code: int | None = None


class States(Fields):
    waiting: State | None = None
    running: Unread | None = None
    terminated: State | None = None


class ContainerStatus(Held):
    ready: bool = False
    restart_count: int = 0
    state: States = field(default_factory=States)
    last_state: States = field(default_factory=States)


class Condition(Fields):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None

    def kept(self) -> objects.Condition:
        return objects.Condition(
            self.reason,
            self.message,
            type=self.type,
            status=self.status,
            last_transition_time=self.last_transition_time or "",
        )


class DeviceCost(Fields):
    name: str = ""
    quantity: str = "0"
    per_pod: str = "0"
    per_container: str = "0"


class ClaimCost(Fields):
    """What a claim's devices take of the node's own CPU and memory."""

    containers: list[str] = []
    mapping: list[DeviceCost] = []
    overhead: list[DeviceCost] = []


class PodStatus(Held):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    start_time: str | None = None
    nominated_node_name: str = ""
    resource_claim_statuses: list[ClaimReference] = []
    node_allocatable_resource_claim_statuses: list[ClaimCost] = []
