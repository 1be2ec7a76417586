"""The tables of `kubectl get pods` and `kubectl get events`, and the Events of a description."""

import re

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.events import Event, Subject
from ghostgpu.snapshot.model.pods import ContainerState, PastedPod, Pod, PodSpec, RejectedPod
from ghostgpu.snapshot.model.registry import KINDS
from ghostgpu.snapshot.model.stack import part_of

# An Event's time is this less its age, which is far from any real time.
_NOW = 10**8
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_AGE = r"(?:\d{1,5}[smhdy]){1,2}"
_SEEN = rf"(?P<age>{_AGE}|<\w+>)(?: \(x(?P<count>\d{{1,9}}) over \S+\))?"
_NAME = r"[a-z0-9][a-z0-9.-]{0,252}"
_SAID = r"(?P<type>Normal|Warning)\s+(?P<reason>[A-Z][\w./-]+)"
POD_ROW = re.compile(
    rf"""(?:(?P<namespace>{_NAME})\s+)?(?:pod/)?(?P<name>{_NAME})\s+(?P<ready>\d+)/(?P<all>\d+)
    \s+(?P<status>[A-Z][\w:./-]*)\s+(?P<restarts>\d{{1,9}})(?:\s\(\S+\sago\))?\s+(?P<age>{_AGE}|<\w+>)
    (?:\s+(?:<none>|[\d.:a-f]+)\s+(?P<node>\S+))?(?:\s.*)?""",
    re.VERBOSE,
)
EVENT_ROW = re.compile(
    rf"(?:(?P<namespace>{_NAME})\s+)??{_SEEN}\s+{_SAID}\s+(?P<kind>[A-Za-z]+)/(?P<name>\S+)\s+(?P<message>.*)"
)
DESCRIBED_EVENT = re.compile(
    rf"{_SAID}\s+{_SEEN}\s+(?P<source>[\w./-]+)(?:, \S+)?\s+(?P<message>.*)"
)
_UNPLACED = ("Pending", "SchedulingGated")
# Any other has a node, even where the table has no column for it.
SOME_NODE = "unknown"


def age_of(text: str) -> int:
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)([smhdy])", text))


def listed_pod(row: re.Match[str], namespace: str) -> Pod | None:
    name, status = row["name"], row["status"]
    if status in ("Completed", "Succeeded", "Failed", "Evicted", "Terminating"):
        return None
    node = row["node"] if row["node"] and row["node"] != "<none>" else ""
    stored = RejectedPod if phrases.is_rejection(status) else PastedPod
    pod = stored(row["namespace"] or namespace, name, PodSpec(), form="listed")
    pod.node = node or ("" if status in _UNPLACED else SOME_NODE)
    pod.part, pod.age = part_of([], {}, name), age_of(row["age"])
    pod.reason = status if stored is RejectedPod or status == phrases.GATED else ""
    is_init = status.startswith("Init:")
    if pod.node and stored is PastedPod and (is_init or row["ready"] != row["all"]):
        reason = status.removeprefix("Init:")
        is_running = reason == "Running" or re.fullmatch(r"\d+/\d+", reason)
        state, why = ("running", "") if is_running else ("waiting", reason)
        pod.containers = [ContainerState("", state, why, is_init, restarts=int(row["restarts"]))]
        pod.is_starting = is_init or not (
            is_running or reason in ("CrashLoopBackOff", "Error", "OOMKilled")
        )
    return pod


def listed_event(row: re.Match[str], about: Subject) -> Event:
    """`about` is the object of a description, or else has only the namespace of a command."""
    found = row.groupdict()
    if found.get("kind"):
        kind = next((name for _, name in KINDS if name.lower() == row["kind"].lower()), row["kind"])
        about = Subject(kind, row["name"], row["namespace"] or about.namespace)
    source, age = found.get("source") or "", age_of(row["age"])
    event = report(row["reason"], row["message"], about, source, age)
    event.is_normal = row["type"] == "Normal"
    return event


def report(reason: str, message: str, about: Subject, source: str = "", age: int = 0) -> Event:
    # A wide table has more columns on both sides of the message.
    if verdict := re.search(r"0/\d+ nodes are available: .*", message):
        message = re.split(r" {3,}", verdict[0])[0]
    source = source or ("karpenter" if "Failed to schedule pod" in message else "")
    return Event(reason, message, subject=about, source=source, last_seen=_NOW - age, age=age)
