"""Volumes, as far as a scheduler looks at them. A volume's source and handle are never read."""

from typing import Annotated

from msgspec import field

from ghostgpu.snapshot.model.marks import (
    NODE_KEY,
    NamespaceName,
    NodeName,
    Quantities,
    derived,
    hook,
    name_of,
    one_of,
)
from ghostgpu.snapshot.model.objects import Manifest, Meta, NodeSelection, Object
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields, LabelSelector

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
ONE_POD = "ReadWriteOncePod"
# From each label that says where a volume is, to its name today.
ZONE_LABELS = {
    f"{domain}/{level}": f"topology.kubernetes.io/{level}"
    for domain in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for level in ("zone", "region")
}

VolumeClaimName = Annotated[str, name_of("pvc")]
_ClassName = Annotated[str, name_of("storage")]
_Modes = list[Annotated[str, one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", ONE_POD)]]
_VolumeMode = Annotated[str, one_of("Filesystem", "Block")]
_Truth = Annotated[str, hook("truth")]
# What a server insists on, for an object from a trimmed dump.
_ANY_MODE, _ANY_SIZE = ["ReadWriteOnce"], {"storage": "1"}


class Phase(Fields):
    phase: Annotated[str, one_of("Pending", "Available", "Bound", "Released", "Failed", "Lost")] = (
        ""
    )


class ClassAnnotations(Fields):
    is_default: _Truth = field(default="", name="storageclass.kubernetes.io/is-default-class")


class ClassMeta(Meta):
    annotations: ClassAnnotations | None = None


class Among(Fields):
    key: Annotated[str, NODE_KEY]
    values: Annotated[list[str], derived("label_values")] = []


class Topology(Fields):
    match_label_expressions: list[Among] = []


@kind("storage.k8s.io/v1", "storageclasses", alias="storage", load=Load.BEFORE_PODS)
class StorageClass(Object):
    metadata: ClassMeta = field(default_factory=ClassMeta)
    provisioner: Annotated[str, name_of("domain", "provisioners")] = ""
    volume_binding_mode: Annotated[str, one_of("Immediate", "WaitForFirstConsumer")] = ""
    allowed_topologies: list[Topology] = []


class VolumeMeta(Meta):
    labels: Annotated[dict[str, str], hook("volume_labels")] = {}


class VolumeAffinity(Fields):
    required: NodeSelection | None = None


class ClaimReference(Fields):
    namespace: NamespaceName = ""
    name: VolumeClaimName = ""


class VolumeSpec(Fields):
    capacity: Quantities = {}
    access_modes: _Modes = []
    volume_mode: _VolumeMode = ""
    storage_class_name: _ClassName = ""
    node_affinity: VolumeAffinity | None = None
    claim_ref: ClaimReference | None = None


@kind("v1", "persistentvolumes", alias="pv", load=Load.BEFORE_PODS)
class PersistentVolume(Object):
    metadata: VolumeMeta = field(default_factory=VolumeMeta)
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: Phase = field(default_factory=Phase)

    def manifest(self) -> Manifest:
        made = super().manifest()
        source = {"csi": {"driver": "ghostgpu.dev", "volumeHandle": self.metadata.name}}
        made["spec"] = {"capacity": _ANY_SIZE, "accessModes": _ANY_MODE} | made["spec"] | source
        if self.status.phase != "Available":
            # A controller would take a reference without a UID for one to another claim.
            made["spec"].pop("claimRef", None)
        return made


class ClaimAnnotations(Fields):
    bind_completed: _Truth = field(default="", name=BIND_COMPLETED)
    selected_node: NodeName = field(default="", name=SELECTED_NODE)
    storage_class: _ClassName = field(default="", name="volume.beta.kubernetes.io/storage-class")


class ClaimMeta(Meta):
    annotations: ClaimAnnotations = field(default_factory=ClaimAnnotations)


class Size(Fields):
    requests: Quantities = {}


class ClaimSpec(Fields):
    access_modes: _Modes = []
    volume_mode: _VolumeMode = ""
    resources: Size | None = None
    selector: Annotated[LabelSelector | None, hook("volume_selector")] = None
    storage_class_name: _ClassName | None = None
    volume_name: Annotated[str, name_of("pv")] = ""


@kind("v1", "persistentvolumeclaims", alias="pvc", is_namespaced=True, load=Load.BEFORE_PODS)
class PersistentVolumeClaim(Object):
    metadata: ClaimMeta = field(default_factory=ClaimMeta)
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = field(default_factory=Phase)

    @property
    def is_bound(self) -> bool:
        is_complete = self.metadata.annotations.bind_completed or self.status.phase == "Bound"
        return bool(self.spec.volume_name and is_complete)

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.storage_class or self.spec.storage_class_name or ""

    def manifest(self) -> Manifest:
        made = super().manifest()
        # With no class at all, a server would write in the default one.
        least = {"accessModes": _ANY_MODE, "resources": {"requests": _ANY_SIZE}}
        made["spec"] = least | made["spec"] | {"storageClassName": self.class_name}
        # The node that the source chose is left out, so that the choice is made afresh.
        made["metadata"]["annotations"] = {BIND_COMPLETED: "yes"} if self.is_bound else {}
        return made
