"""What the clock says of a raw input. Redaction leaves only orders and rough ages."""

from collections.abc import Iterable

from ghostgpu.snapshot.model.events import Event
from ghostgpu.snapshot.model.objects import seconds
from ghostgpu.transform.cluster.objects import Cluster

# A smaller time is a place in an order, from a redacted file or a paste.
_LEAST_TIME = 10**9


def read_the_clock(
    cluster: Cluster, captured_at: str | None, heartbeats: Iterable[str | None]
) -> None:
    """A dump does not say when it was made, so its latest time stands for that."""
    pods = [pod for pod in cluster.all_pods if pod.created > _LEAST_TIME]
    groups = [each for each in cluster.groups if each.since > _LEAST_TIME]
    if not (pods or groups):
        return
    now = seconds(captured_at) or max(
        *(max(pod.created, pod.started) for pod in pods),
        *(event.last_seen for event in cluster[Event]),
        *map(seconds, heartbeats),
        *(each.since for each in groups),
        0,
    )
    for group in groups:
        group.age = max(now - group.since, 1 if captured_at else 0)
    for pod in pods:
        if not pod.node or pod.is_starting or pod.containers or pod.reason:
            pod.age = max(now - pod.created, 1 if captured_at else 0)
    # A StatefulSet's pod has the name of the one before it, whose Events outlive that one.
    told_of = {event.subject.name for event in cluster[Event]}
    created = {("Pod", *pod.key): pod.created for pod in pods if pod.name in told_of}
    cluster.objects[Event] = [
        event
        for event in cluster[Event]
        if not _LEAST_TIME < event.last_seen < created.get(event.subject.key, 0)
    ]
