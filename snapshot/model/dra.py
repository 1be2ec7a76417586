"""Claims for devices, and their templates."""

from functools import partial
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import field

from ghostgpu.snapshot.model.marks import Flag, NamespaceName, OwnName, derived, hook, name_of
from ghostgpu.snapshot.model.objects import (
    Key,
    Manifest,
    Named,
    NodeSelection,
    Served,
    Stored,
    Tolerations,
    filled,
    manifest,
)
from ghostgpu.snapshot.model.registry import DRA_API_VERSION, DRA_VERSIONS, Depth, Load, kind
from ghostgpu.snapshot.structs import Fields

# With a class's name after it, this is an extended resource that every class has.
CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"
RequestName = Annotated[str, hook("request_name")]
_AttributeName = Annotated[str, hook("attribute_name")]
_Claim = TypeVar("_Claim", bound="ResourceClaim")
_kind = partial(
    kind, DRA_API_VERSION, older_versions=DRA_VERSIONS, is_namespaced=True, is_essential=True
)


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
    tolerations: Tolerations = []
    capacity: CapacityRequests | None = None
    derived_attributes: list[DerivedAttribute] = []


class Constraint(Fields):
    requests: list[RequestName] = []
    match_attribute: _AttributeName = ""
    distinct_attribute: _AttributeName = ""


class OnDevice(Stored):
    driver: Annotated[str, hook("driver")]
    slice_pool: Annotated[str, derived("slice_pool")] = field(name="pool")
    device: Annotated[str, derived("device")]

    @property
    def key(self) -> Key:
        return "", f"{self.driver}/{self.slice_pool}/{self.device}"


class AllocatedDevice(OnDevice):
    request: RequestName = ""
    admin_access: Flag = False
    consumed: Annotated[dict[str, str], derived("consumed")] = field(
        default_factory=dict, name="consumedCapacity"
    )


class ResourceClaim(Stored):
    """`withheld` is the `--keep` that its selectors need, where redaction had to leave them out."""

    namespace: NamespaceName
    name: OwnName
    requests: Annotated[list[Request], derived("claim_requests")] = []
    constraints: list[Constraint] = []
    allocated: list[AllocatedDevice] = []
    node_selector: NodeSelection | None = None
    reserved_for: list[Annotated[str, name_of("pod")]] = []
    withheld: Annotated[str, derived("claim_withheld")] = ""
    is_deleting: Flag = False

    @property
    def choices(self) -> list[Request]:
        """The parts that name a class."""
        parts = (part for each in self.requests for part in (each.exactly, *each.first_available))
        return list(filter(None, parts))

    @property
    def spec(self) -> dict[str, Any]:
        return {"devices": filled(requests=self.requests, constraints=self.constraints)}


class ResourceClaimTemplate(ResourceClaim):
    def manifest(self) -> Manifest | None:
        body = {"namespace": self.namespace, "spec": {"spec": self.spec}}
        made = manifest(DRA_API_VERSION, "ResourceClaimTemplate", self.name, **body)
        return None if self.withheld else made


class _Devices(Fields):
    requests: list[Request] = []
    constraints: list[Constraint] = []
    results: list[AllocatedDevice] = []


class _Spec(Fields):
    """Of a claim, or of its allocation."""

    devices: _Devices = field(default_factory=_Devices)
    node_selector: NodeSelection | None = None

    def cut(self, stored: type[_Claim], owner: Served) -> _Claim:
        # Up to v1beta1, what `exactly` holds stands in the request itself.
        requests = [
            Request(each.name, msgspec.structs.replace(each, name=""))
            if each.device_class_name
            else each
            for each in self.devices.requests
        ]
        return stored(*owner.key, requests, self.devices.constraints)


class _Status(Fields):
    allocation: _Spec = field(default_factory=_Spec)
    reserved_for: list[Named] = []


@_kind("resourceclaims", alias="claim", stored=ResourceClaim, depth=Depth.USAGE)
class ServedResourceClaim(Served):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    def cut(self) -> ResourceClaim:
        claim, allocation = self.spec.cut(ResourceClaim, self), self.status.allocation
        claim.allocated, claim.node_selector = allocation.devices.results, allocation.node_selector
        claim.is_deleting = bool(self.metadata.deletion_timestamp)
        claim.reserved_for = [consumer.name for consumer in self.status.reserved_for]
        return claim


class _TemplateSpec(Fields):
    spec: _Spec = field(default_factory=_Spec)


@_kind(
    "resourceclaimtemplates", alias="template", stored=ResourceClaimTemplate, load=Load.BEFORE_PODS
)
class ServedResourceClaimTemplate(Served):
    spec: _TemplateSpec = field(default_factory=_TemplateSpec)

    def cut(self) -> ResourceClaimTemplate:
        return self.spec.spec.cut(ResourceClaimTemplate, self)
