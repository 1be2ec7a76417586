"""What all kinds have in common."""

from typing import Annotated, Any

from msgspec import field

from ghostgpu.snapshot import structs
from ghostgpu.snapshot.model.marks import NODE_SELECTOR, hook
from ghostgpu.snapshot.structs import Fields

Key = tuple[str, str]
"""A namespace and a name."""
Manifest = dict[str, Any]

NodeSelection = Annotated[structs.NodeSelector, NODE_SELECTOR]
Selection = Annotated[structs.LabelSelector, hook("label_selector")]
Taints = Annotated[list[structs.Taint], hook("taints")]
Tolerations = Annotated[list[structs.Toleration], hook("tolerations")]


class Stored(Fields):
    """What a case keeps of an object. A field that is not declared is in no file."""

    @property
    def key(self) -> Key:
        return getattr(self, "namespace", ""), getattr(self, "name", "")

    def manifest(self) -> Manifest | None:
        """With its status. None if a twin should not have it."""
        return None


class Named(Fields):
    name: str = ""


class Owner(Fields):
    kind: str = ""
    name: str = ""
    controller: bool = False


class ServedMetadata(Fields):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    owner_references: list[Owner] = []
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class Served(Fields):
    """What is read of a kind that is stored in a form of its own. The rest is never decoded."""

    metadata: ServedMetadata = field(default_factory=ServedMetadata)

    @property
    def key(self) -> Key:
        return self.metadata.namespace or "default", self.metadata.name or "unnamed"


def manifest(api_version: str, kind: str, name: str, /, **body: Any) -> Manifest:
    """An object, less its empty parts. `labels`, `annotations` and `namespace` are metadata."""
    metadata = {key: body.pop(key, None) for key in ("namespace", "labels", "annotations")}
    head = {"apiVersion": api_version, "kind": kind, "metadata": filled(name=name, **metadata)}
    return head | filled(**body)


def filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
