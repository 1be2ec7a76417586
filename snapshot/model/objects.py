"""What all kinds have in common."""

from datetime import datetime
from typing import Annotated, Any, Self

from msgspec import field, to_builtins

from ghostgpu.snapshot import structs
from ghostgpu.snapshot.model.marks import (
    DROPPED,
    NODE_SELECTOR,
    VERBATIM,
    Flag,
    NamespaceName,
    OwnName,
    derived,
    hook,
    name_of,
    one_of,
)
from ghostgpu.snapshot.model.phrases import LONGEST, is_among, storable
from ghostgpu.snapshot.model.registry import STORED
from ghostgpu.snapshot.structs import Fields

Key = tuple[str, str]
"""A namespace and a name."""
Manifest = dict[str, Any]

NodeSelection = Annotated[structs.NodeSelector, NODE_SELECTOR]
Selection = Annotated[structs.LabelSelector, hook("label_selector")]
Taints = Annotated[list[structs.Taint], hook("taints")]
Tolerations = Annotated[list[structs.Toleration], hook("tolerations")]


KindName = Annotated[str, name_of("value", "kinds")]
Reason = Annotated[str, hook("reason")]
MessageText = Annotated[str, hook("message")]
Age = Annotated[int, hook("age")]
Phrases = Annotated[list[str], derived("phrases")]


class Stored(Fields):
    """What a case keeps of an object. A field that is not declared is in no file."""

    @property
    def key(self) -> Key:
        return getattr(self, "namespace", ""), getattr(self, "name", "")

    @property
    def recency(self) -> int | None:
        """Where there is one, only the most recent of the objects with one key is kept."""
        return None

    def manifest(self) -> Manifest | None:
        """With its status. None if a twin should not have it."""
        return None


class Reference(Fields):
    kind: KindName = ""
    name: Annotated[str, derived("referred_name")] = ""
    controller: Flag = False


class Meta(Fields):
    name: OwnName = ""
    namespace: NamespaceName = ""
    owner_references: list[Reference] = []
    deletion_timestamp: Annotated[str | None, hook("moment")] = None

    @property
    def controller(self) -> Reference | None:
        return next((each for each in self.owner_references if each.controller), None)


class Object(Stored):
    """It is stored in Kubernetes' own form: decoding cuts it, and encoding is its manifest."""

    metadata: Meta = field(default_factory=Meta)

    @property
    def key(self) -> Key:
        return self.metadata.namespace, self.metadata.name

    def cut(self) -> Self | None:
        """None for one that a case has no use for."""
        is_namespaced = STORED[type(self)].is_namespaced
        self.metadata.namespace = (self.metadata.namespace or "default") if is_namespaced else ""
        return self

    def manifest(self) -> Manifest:
        kind, body = STORED[type(self)], to_builtins(self)
        # A reference needs its owner's UID.
        body["metadata"].pop("ownerReferences", None)
        return {"apiVersion": kind.api_version, "kind": kind.name, **body}


class Message(Fields):
    """What another program said, `age` seconds ago. Redaction leaves only the known `phrases`.

    `message` is what a file may hold. Where that is less, `verbatim` has it all, in memory only.
    """

    reason: Reason = ""
    message: MessageText = ""
    phrases: Phrases = []
    verbatim: Annotated[str, VERBATIM] = ""
    age: Age = 0

    def __post_init__(self) -> None:
        if self.message and (kept := storable(self.reason, self.message)) != self.message:
            self.message, self.verbatim = kept, self.verbatim or self.message[:LONGEST]


class Condition(Message):
    type: Reason = ""
    status: Annotated[str, one_of("True", "False", "Unknown")] = ""
    last_transition_time: Annotated[str | None, DROPPED] = ""

    @property
    def is_unmet(self) -> bool:
        if is_among(self.type, "implied"):
            return False
        return (self.status == "True") == is_among(self.type, "troubles")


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


def seconds(timestamp: str | None) -> int:
    try:
        return int(datetime.fromisoformat(timestamp).timestamp()) if timestamp else 0
    except (ValueError, OverflowError):
        return 0
