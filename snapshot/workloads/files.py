"""A user's file of workloads, expanded to the pods that their controllers would make."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import msgspec

from ghostgpu.snapshot.dumps.objects import TextReader
from ghostgpu.snapshot.dumps.opening import opened, peekable
from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.format import Gap, Metadata, Row, Snapshot
from ghostgpu.snapshot.model import served
from ghostgpu.snapshot.model.cutting import Pod, pin_to
from ghostgpu.snapshot.model.dra import Claim
from ghostgpu.snapshot.model.pods import Affinity
from ghostgpu.snapshot.model.registry import STORED, Kind, find_kind
from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.snapshot.repair import Parser
from ghostgpu.snapshot.structs import Toleration
from ghostgpu.snapshot.workloads.intake import workload_row

MOST_PODS = 10_000
_CONTROLLERS = ("Job", "CronJob", "Deployment", "ReplicaSet", "StatefulSet")
_ADVICE = "Check it with `kubectl apply --dry-run=server -f`."
# Admission adds these to every pod that does not have them.
_DEFAULT_TOLERATIONS = [
    Toleration(f"node.kubernetes.io/{state}", "Exists", effect="NoExecute")
    for state in ("not-ready", "unreachable")
]

_Item = dict[str, Any]


def read_workloads(*sources: object) -> Snapshot:
    """Every pod is Pending, and every claim unallocated, even if exported from a cluster."""
    rows: list[Row] = []
    texts = TextReader(
        {*(kind.name for kind in STORED.values() if _surrounds(kind)), *_CONTROLLERS}
    )
    for source in sources:
        with _opened(source) as file:
            for number, found in enumerate(texts.objects(file), len(rows) + 1):
                rows += _rows(found.item, number, MOST_PODS - len(rows))
    if not any(row.kind == "Pod" for row in rows):
        raise GhostgpuError(
            "the workload file holds no pod.",
            f"Give a Pod, {', '.join(_CONTROLLERS[:-1])} or {_CONTROLLERS[-1]}. For any other "
            "kind, export one of its pods with `kubectl get pod NAME -o yaml`.",
        )
    gaps = [Gap("kinds-ignored", count=texts.ignored)] if texts.ignored else []
    return Snapshot(Metadata(workloads=True, gaps=gaps), rows)


def _opened(source: object) -> AbstractContextManager[io.BufferedReader]:
    if isinstance(source, str | os.PathLike):
        return opened(source)
    if hasattr(source, "openapi_types"):
        from kubernetes.client import ApiClient

        # A model that was built in code knows its kind only by its class, such as V1Job.
        kind = re.sub(r"^V\d(?:(?:alpha|beta)\d)?", "", type(source).__name__)
        source = {"kind": kind} | ApiClient().sanitize_for_serialization(source)
    if not isinstance(source, dict):
        raise MisuseError(
            f"a workload cannot be a {type(source).__name__}.",
            "Give a path, a dict, or a model of kubernetes.client.",
        )
    return nullcontext(peekable(io.BytesIO(json.dumps(source, default=str).encode())))


def _surrounds(kind: Kind) -> bool:
    return bool(kind.served) and (kind.is_essential or bool(kind.load))


def _rows(item: _Item, number: int, room: int) -> Iterator[Row]:
    kind, metadata = item["kind"], _part(item, "metadata")
    name = str(metadata.get("name") or f"{metadata.get('generateName') or 'unnamed-'}{number}")
    item = item | {"metadata": metadata | {"name": name}}
    what = f'{kind} "{name}"'
    for each in _expanded(item, what, room) if kind in _CONTROLLERS else [item]:
        declared = find_kind(each["kind"])
        given = _exactly(each, declared and declared.served, what)
        if isinstance(given, Pod):
            _submit_again(given, what)
        if isinstance(kept := given.cut(), Claim):
            kept.allocated, kept.reserved_for, kept.node_selector = [], [], None
        if kept:
            yield workload_row(kept)


def _part(item: _Item, *path: str) -> _Item:
    for key in path:
        item = found if isinstance(found := item.get(key), dict) else {}
    return item


def _exactly(item: _Item, declared: Any, what: str) -> Any:
    """A question with a field left out would be another question."""
    parse = Parser()
    given = parse(msgspec.json.encode(item), declared)
    if given is not None and not parse.gaps.total():
        return given
    problem = "a field has the wrong type"
    try:
        msgspec.convert(item, declared, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error)
    raise GhostgpuError(f"{what} is malformed: {problem}.", _ADVICE)


def _submit_again(pod: Pod, what: str) -> None:
    spec, was_admitted = pod.spec, bool(pod.status.phase or pod.metadata.creation_timestamp)
    if not spec.containers:
        raise GhostgpuError(f"{what} has no containers.", _ADVICE)
    for resources in (
        spec.resources,
        *(c.resources for c in spec.containers + spec.init_containers),
    ):
        for name, quantity in (*resources.limits.items(), *resources.requests.items()):
            if parse_quantity(quantity) is None:
                raise GhostgpuError(
                    f'{what} asks for "{quantity}" of {name}, which is not a quantity.',
                    "Write it as 8, 500m or 64Gi.",
                )
    if spec.node_name and not was_admitted:
        spec.affinity = spec.affinity or Affinity()
        spec.affinity.node_affinity = pin_to(spec.node_name)
    if not was_admitted:
        spec.tolerations += _DEFAULT_TOLERATIONS
    is_waiting = not spec.node_name and pod.status.phase == "Pending"
    pod.status = pod.status if is_waiting else served.PodStatus()
    spec.node_name = pod.status.nominated_node_name = ""
    pod.metadata.creation_timestamp = pod.metadata.deletion_timestamp = None


def _expanded(item: _Item, what: str, room: int) -> Iterator[_Item]:
    kind, metadata = item["kind"], item["metadata"]
    spec = _part(item, "spec", "jobTemplate", "spec") if kind == "CronJob" else _part(item, "spec")
    kind = {"CronJob": "Job"}.get(kind, kind)
    sizes = ("parallelism", "completions") if kind == "Job" else ("replicas",)
    wanted, *others = (_count(spec, key, what) for key in sizes)
    count = min(filter(None, [wanted or 1, *others]))
    if count > room:
        raise GhostgpuError(f"{what} makes more than {MOST_PODS:,} pods in all.", "Ask for fewer.")
    template, name = _part(spec, "template"), metadata["name"]
    pod_spec = _part(template, "spec")
    if spec.get("volumeClaimTemplates"):
        volumes = given if isinstance(given := pod_spec.get("volumes"), list) else []
        pod_spec = pod_spec | {"volumes": [*volumes, {"persistentVolumeClaim": {}}]}
    revision = hashlib.sha256(msgspec.json.encode([name, template])).hexdigest()[:10]
    for index in range(count):
        added = _controller_labels(item["kind"], spec, name, index, revision)
        yield {
            "kind": "Pod",
            "metadata": {
                "namespace": metadata.get("namespace") or "",
                "name": f"{name}-{index}",
                "labels": added | _part(template, "metadata", "labels"),
                "annotations": _part(template, "metadata", "annotations"),
                "ownerReferences": [{"kind": kind, "name": name, "controller": True}],
            },
            "spec": pod_spec,
        }


def _count(spec: _Item, key: str, what: str) -> int:
    text = str(spec.get(key) or 0)
    if not (text.isascii() and text.isdecimal() and len(text) < 12):
        raise GhostgpuError(f"{what} has {key} {text[:40]}, which is not a count.", _ADVICE)
    return int(text)


def _controller_labels(
    kind: str, spec: _Item, name: str, index: int, revision: str
) -> dict[str, str]:
    if kind == "StatefulSet":
        return {
            "statefulset.kubernetes.io/pod-name": f"{name}-{index}",
            "apps.kubernetes.io/pod-index": str(index),
            "controller-revision-hash": f"{name}-{revision}",
        }
    if kind not in ("Job", "CronJob"):
        return {"pod-template-hash": revision} if kind == "Deployment" else {}
    labels = {"job-name": name, "controller-uid": revision}
    labels |= {f"batch.kubernetes.io/{key}": value for key, value in labels.items()}
    if spec.get("completionMode") == "Indexed":
        labels["batch.kubernetes.io/job-completion-index"] = str(index)
    return labels
