"""The pod that a controller would make of a template."""

import hashlib

import msgspec

from ghostgpu.snapshot.model.pods import KAI_LABEL, KUEUE_LABEL, VOLCANO_MINIMUM, VOLCANO_QUEUE
from ghostgpu.snapshot.workloads.frameworks import Framework, Item, Role, part

_QUEUE_LABELS = (KUEUE_LABEL, KAI_LABEL)
_OF_DAEMONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoSchedule"}
    for state in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
]


def pod_of(item: Item, framework: Framework, role: Role, index: int) -> Item:
    kind, metadata, spec = item["kind"], item["metadata"], part(item, f"spec.{framework.within}")
    name = "-".join(filter(None, [metadata["name"], role.name]))
    pod_spec = dict(part(role.template, "spec"))
    if spec.get("volumeClaimTemplates"):
        pod_spec["volumes"] = [*(pod_spec.get("volumes") or ()), {"persistentVolumeClaim": {}}]
    if kind == "DaemonSet":
        pod_spec["tolerations"] = [*(pod_spec.get("tolerations") or ()), *_OF_DAEMONS]
    if framework.scheduler:
        pod_spec.setdefault("schedulerName", spec.get("schedulerName") or framework.scheduler)
    if framework.scheduler and "priorityClassName" in spec:
        pod_spec.setdefault("priorityClassName", spec["priorityClassName"])
    revision = hashlib.sha256(msgspec.json.encode([name, role.template])).hexdigest()[:10]
    labels = {key: text for key, text in part(metadata, "labels").items() if key in _QUEUE_LABELS}
    labels |= _controller_labels(kind, spec, name, index, revision)
    owner = {
        "kind": "Job" if kind == "CronJob" else kind,
        "name": name if framework.is_stepwise else metadata["name"],
    }
    return {
        "metadata": {
            "namespace": metadata.get("namespace") or "",
            "name": f"{name}-{index}",
            "labels": labels | part(role.template, "metadata.labels"),
            "annotations": _for_its_group(item, spec) | part(role.template, "metadata.annotations"),
            "ownerReferences": [owner | {"controller": True}],
        },
        "spec": pod_spec,
    }


def _for_its_group(item: Item, spec: Item) -> Item:
    policy = part(spec, "runPolicy.schedulingPolicy") or spec
    given = {VOLCANO_QUEUE: policy.get("queue"), VOLCANO_MINIMUM: policy.get("minAvailable")}
    own = part(item, "metadata.annotations")
    inherited = {key: own[key] for key in own if key.startswith(("kai.", "scheduling.volcano."))}
    if "kai.scheduler/batch-min-member" in own:
        given[VOLCANO_MINIMUM] = own["kai.scheduler/batch-min-member"]
    return inherited | {key: str(value) for key, value in given.items() if value}


def _controller_labels(
    kind: str, spec: Item, name: str, index: int, revision: str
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
