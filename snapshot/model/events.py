"""Every Warning, and the Normal Events that explain: the newest by object, reason and source."""

from typing import Annotated

from msgspec import field

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.marks import (
    DROPPED,
    Count,
    Flag,
    NamespaceName,
    OwnName,
    derived,
    name_of,
)
from ghostgpu.snapshot.model.objects import KindName, Message, Served, Stored, seconds
from ghostgpu.snapshot.model.registry import kind
from ghostgpu.snapshot.structs import Fields


class Subject(Fields):
    kind: KindName = ""
    name: Annotated[str, derived("referred_name")] = ""
    namespace: NamespaceName = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name


class Event(Message, Stored):
    """`source` tells Karpenter's FailedScheduling from a scheduler's."""

    name: OwnName = ""
    subject: Subject = field(default_factory=Subject)
    source: Annotated[str, name_of("scheduler", "schedulers")] = ""
    count: Count = 1
    last_seen: Annotated[int, DROPPED] = 0
    reasons: Annotated[dict[str, int], derived("counted_phrases")] = {}
    is_normal: Flag = False

    def named(self, kind: str = "") -> "Event":
        """Volcano gives a group's Normal and Warning Events the same reason."""
        parts = [*self.subject.key, self.reason, self.source]
        self.name = "/".join(parts + ([kind] if self.subject.kind == "PodGroup" else []))
        return self

    @property
    def recency(self) -> int:
        return self.last_seen


def is_kept(kind: str, reason: str, about: Subject, source: str) -> bool:
    """A scheduler of any name may speak of a pod in a Normal Event. `event_selectors` agrees."""
    is_news = (
        about.kind == "Pod" and source != "kubelet" and not phrases.is_among(reason, "routine")
    )
    return kind == "Warning" or phrases.is_event_reason(reason) or (kind == "Normal" and is_news)


class _Source(Fields):
    component: str = ""


class _Series(Fields):
    count: int = 0
    last_observed_time: str | None = None


@kind(
    "v1",
    "events",
    alias="event",
    stored=Event,
    is_namespaced=True,
    other_groups=("events.k8s.io",),
    selectors=phrases.event_selectors,
)
class ServedEvent(Served):
    """Each pair of fields is one field, as the two APIs name it."""

    reason: str = ""
    type: str = ""
    involved_object: Subject | None = None
    regarding: Subject = field(default_factory=Subject)
    message: str = ""
    note: str = ""
    source: _Source | None = None
    deprecated_source: _Source = field(default_factory=_Source)
    reporting_component: str = ""
    reporting_controller: str = ""
    count: int = 0
    deprecated_count: int = 0
    last_timestamp: str | None = None
    deprecated_last_timestamp: str | None = None
    event_time: str | None = None
    series: _Series | None = None

    def cut(self) -> Event | None:
        about, series = self.involved_object or self.regarding, self.series or _Series()
        source = (self.source or self.deprecated_source).component
        source = source or self.reporting_component or self.reporting_controller
        if not is_kept(self.type, self.reason, about, source):
            return None
        last = series.last_observed_time or self.last_timestamp or self.deprecated_last_timestamp
        return Event(
            self.reason,
            self.message or self.note,
            subject=about,
            source=source,
            is_normal=self.type == "Normal",
            count=series.count or self.count or self.deprecated_count or 1,
            last_seen=seconds(last or self.event_time or self.metadata.creation_timestamp),
        ).named(self.type)
