"""Finds pods, controllers and Events in what people paste, and puts the pieces together."""

import re
import textwrap
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from ghostgpu.snapshot.dumps import tables
from ghostgpu.snapshot.dumps.described_workloads import kind_of, outline, served
from ghostgpu.snapshot.dumps.fragments import made_pod
from ghostgpu.snapshot.dumps.text import MeteredText
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.controllers import Controller
from ghostgpu.snapshot.model.events import Event, Subject
from ghostgpu.snapshot.model.objects import Stored
from ghostgpu.snapshot.model.pods import PastedPod, Pod, PodSpec
from ghostgpu.snapshot.model.registry import STORED, find_kind
from ghostgpu.snapshot.model.stack import part_of
from ghostgpu.snapshot.repair import Parser

_UNNAMED = "unnamed"
# What people quote by itself, and the reason of the Event that it comes from.
_QUOTES = {
    r"0/\d+ nodes are (?:un)?available: ": "FailedScheduling",
    r"no nodes with enough resources": "Unschedulable",
    r"pod didn.t trigger scale-up": "NotTriggerScaleUp",
    r"Failed to schedule pod, ": "FailedScheduling",
    r"forbidden: (?:exceeded|failed) quota": "FailedCreate",
}
_SCRAP = r"^[> \t\xa0-]*(?:limits|requests|containers):|type: PodScheduled"
_ROWS = r"\b(?:Normal|Warning)\s+[A-Z]|\s\d+/\d+\s+[A-Z]"
_HEADINGS = r"^[> \t\xa0]*(?:Containers|Pod Template|Node-Selectors|Controlled By):"
_SIGN = re.compile("|".join([_SCRAP, _ROWS, _HEADINGS, *_QUOTES]), re.MULTILINE)
_KEYED = re.compile(r"\s*[A-Z][\w -]{1,40}:(?:\s|$)")
_YAML = re.compile(r"""\s*(?:- )?["']?[a-z][\w./-]*["']?:(?:\s|$)|\s+\S|\s*$|- |#""")
_NAMESPACE = re.compile(r"(?:\s-n\s*|--namespace[= ]\s*)([a-z0-9-]+)")
_REFUSALS = (
    "FailedScheduling",
    "Unschedulable",
    "FilteringFailed",
    "NotTriggerScaleUp",
    "FailedScaleUp",
)


def has_signs(head: str) -> bool:
    return _SIGN.search(head) is not None


def _explains(event: Event) -> bool:
    return not event.is_normal or phrases.is_event_reason(event.reason)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


class Pasted:
    """`count` is how much has been found. A namespace or a name may be unknown until the end."""

    def __init__(self) -> None:
        self.count = 0
        self._items: list[Pod | Controller] = []
        self._events: list[Event] = []
        self._namespace = ""

    def take(self, text: MeteredText) -> str:
        """Returns the text with blank lines in place of those that were read."""
        lines: list[str] = []
        for line in text.lines():
            lines.append(line.expandtabs().rstrip())
            text.end_object()
        self._note_command(text.command)
        self._take_descriptions(lines)
        self._take_scraps(lines)
        for number, line in enumerate(lines):
            lines[number] = "" if self._take_row(line.strip()) else line
        return "\n".join(lines)

    def _note_command(self, line: str) -> None:
        if re.search(r"\b(?:kubectl|oc|k)\b.* (?:get|describe) ", line):
            self._namespace = found[1] if (found := _NAMESPACE.search(line)) else ""

    def _take_descriptions(self, lines: list[str]) -> None:
        start = 0
        while start < len(lines):
            end = start + 1
            if _KEYED.match(lines[start]):
                indent = _indent(lines[start])
                while end < len(lines) and _goes_on(lines[end], indent):
                    end += 1
                if self._take_description(lines[start:end]):
                    lines[start:end] = [""] * (end - start)
            start = end

    def _take_description(self, lines: list[str]) -> bool:
        described = outline(lines)
        if (kind := kind_of(described)) is None:
            return False
        if item := self._add(kind, served(described, kind)):
            about = Subject(kind, item.key[1], item.key[0])
            for row in map(tables.DESCRIBED_EVENT.fullmatch, described["Events"].rows):
                self._events += [tables.listed_event(row, about)] if row else []
        return True

    def _take_scraps(self, lines: list[str]) -> None:
        from ghostgpu.snapshot.dumps.yaml_stream import yaml_documents

        numbered = groupby(enumerate(lines), key=lambda pair: bool(_YAML.match(pair[1])))
        for run in [list(group) for is_yaml, group in numbered if is_yaml]:
            text = textwrap.dedent("\n".join(line for _, line in run))
            if not re.search(_SCRAP, text, re.MULTILINE):
                continue
            try:
                values = [
                    [*each.items, each.fields] for each in yaml_documents(MeteredText([text]))
                ]
            except GhostgpuError:
                continue
            pods = [pod for each in values for pod in map(made_pod, each) if pod]
            for pod in pods:
                self._add("Pod", pod)
            for number, _ in run if pods else ():
                lines[number] = ""

    def _take_row(self, line: str) -> bool:
        self._note_command(line)
        nobody = Subject("Pod", "", self._namespace)
        if row := tables.POD_ROW.fullmatch(line):
            self._items += filter(None, [tables.listed_pod(row, self._namespace)])
        elif row := tables.EVENT_ROW.fullmatch(line) or tables.DESCRIBED_EVENT.fullmatch(line):
            event = tables.listed_event(row, nobody)
            if not (event.subject.name or _explains(event)):
                return False
            self._events.append(event)
        elif reason := next((r for sign, r in _QUOTES.items() if re.search(sign, line)), None):
            about = replace(nobody, kind="Job") if reason == "FailedCreate" else nobody
            self._events.append(tables.report(reason, line, about))
        else:
            return False
        self.count += 1
        return True

    def _add(self, kind: str, item: dict[str, Any]) -> Pod | Controller | None:
        self.count += 1
        metadata = item.setdefault("metadata", {})
        metadata["name"] = metadata.get("name") or _UNNAMED
        metadata["namespace"] = metadata.get("namespace") or self._namespace
        declared = find_kind(kind)
        given: Any = declared and Parser()(msgspec.json.encode(item), declared.served)
        kept: Pod | Controller | None = given and given.cut()
        for pod in (kept.spec.template,) if isinstance(kept, Controller) else (kept,):
            if pod:
                pod.form = "described"
        if type(kept) is Pod and kept.node:
            kept = PastedPod(*astuple(kept))
        self._items += filter(None, [kept])
        return kept

    def add_pods_of(self, node: str, pods: list[tuple[str, str]]) -> None:
        """Those that a node's description lists."""
        for namespace, name in pods:
            part = part_of([], {}, name)
            self._items.append(
                PastedPod(namespace, name, PodSpec(), node=node, part=part, form="listed")
            )

    def objects(self, whole: Collection[tuple[str, str, str]]) -> Iterator[Stored]:
        """Less those that were given `whole`, by kind, namespace and name."""
        spaces = {name: space for _, space, name in sorted(whole)}
        spaces |= {item.key[1]: item.key[0] for item in self._items if item.key[0]}
        pods: dict[tuple[str, str], Pod] = {}
        for item in self._items:
            if isinstance(item, Pod):
                item.namespace = item.namespace or spaces.get(item.name, "default")
                pods[item.key] = _merged(pods.get(item.key, item), item)
            elif (STORED[type(item)].name, *item.key) not in whole:
                yield item
        _name_the_scrap(pods)
        placed = {
            each.subject.name: each.age for each in self._events if each.reason == "Scheduled"
        }
        for pod in pods.values():
            pod.age = pod.age or placed.get(pod.name, 0)
        known = {key[1:] for key in whole if key[0] == "Pod"}
        waiting = [pod.key for pod in pods.values() if not pod.node] or sorted(known)
        for event in self._about_someone(spaces, waiting):
            key = event.subject.namespace, event.subject.name
            if event.subject.kind == "Pod" and event.reason in _REFUSALS:
                pod = pods.setdefault(key, PastedPod(*key, PodSpec(), form="listed"))
                if event.reason == "FailedScheduling" and event.source not in ("", "karpenter"):
                    pod.spec.scheduler_name = event.source
            yield event
        yield from (pod for key, pod in pods.items() if key not in known)

    def _about_someone(
        self, spaces: dict[str, str], waiting: list[tuple[str, str]]
    ) -> Iterator[Event]:
        placed = {each.subject.name for each in self._events if each.reason == "Scheduled"}
        named = {each.message for each in self._events if each.subject.name}
        jobs = {each.subject.name for each in self._events if each.subject.kind == "Job"}
        for event in self._events:
            about = event.subject
            if not about.name and event.message in named:
                continue
            # Kueue names a Job's Workload `job-NAME-HASH`.
            job = about.name.removeprefix("job-").rpartition("-")[0]
            if about.kind == "Workload" and job in jobs:
                about.kind, about.name = "Job", job
            if not about.name and about.kind == "Pod" and len(waiting) == 1:
                about.namespace, about.name = waiting[0]
            about.name = about.name or _UNNAMED
            about.namespace = about.namespace or spaces.get(about.name, "default")
            is_past = about.name in placed and event.reason in _REFUSALS
            if _explains(event) and not is_past:
                yield event.named()


def _goes_on(line: str, indent: int) -> bool:
    if not line or _indent(line) > indent:
        return True
    return (
        _indent(line) == indent
        and bool(_KEYED.match(line))
        and not line.lstrip().startswith("Name:")
    )


def _merged(one: Pod, other: Pod) -> Pod:
    """The fuller of two sights of a pod, with the age and node that either gives."""
    fuller, lesser = sorted((one, other), key=lambda pod: (pod.form == "listed", not pod.age))
    fuller.age = fuller.age or lesser.age
    if fuller.node == tables.SOME_NODE and lesser.node:
        fuller.node = lesser.node
    return fuller


def _name_the_scrap(pods: dict[tuple[str, str], Pod]) -> None:
    """One scrap of a spec and one Pending pod in a table are the same pod."""
    scraps = [pod for pod in pods.values() if pod.name == _UNNAMED and not pod.node]
    listed = [pod for pod in pods.values() if pod.form == "listed" and not pod.node]
    if len(scraps) == len(listed) == 1:
        scrap = pods.pop(scraps[0].key)
        scrap.namespace, scrap.name = listed[0].key
        pods[scrap.key] = _merged(scrap, listed[0])
