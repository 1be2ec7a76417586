"""kwok Stages that let a Job's GPU pods run for a while before they complete."""

from typing import Any

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.targets import Output, Target
from ghostgpu.transform.cluster.manifests import Manifest, manifest
from ghostgpu.transform.hardware.tables import is_accelerator_resource
from ghostgpu.transform.twin.building import Twin

_OWN_TIME = '.metadata.annotations["ghostgpu.dev/run-time"]'
_CLAIM = "resource-claim"
_REQUESTS = (
    "(((.spec.containers // []) + (.spec.initContainers // []))[]"
    " | .resources.limits // {} | keys[]), "
    f'((.spec.resourceClaims // [])[] | "{_CLAIM}")'
)
# kwok draws among matching stages by weight, and its instant `pod-complete` has weight 0.
_WEIGHT = 100
_COMPLETED = """\
{{ $finished := Now }}
{{ $started := or .status.startTime $finished }}
phase: Succeeded
containerStatuses:
{{ range .spec.containers }}
- name: {{ .name | Quote }}
  image: {{ .image | Quote }}
  ready: false
  started: false
  restartCount: 0
  state:
    terminated:
      exitCode: 0
      reason: Completed
      startedAt: {{ $started | Quote }}
      finishedAt: {{ $finished | Quote }}
{{ end }}
"""


def render(twin: Twin, options: RenderOptions) -> Output:
    names = {name for node in twin.cluster.nodes for name in node.capacity}
    resources = [*sorted(filter(is_accelerator_resource, names)), _CLAIM]
    shortest, longest = (round(seconds * 1000) for seconds in options.run_seconds)
    fixed = {"durationMilliseconds": shortest}
    # The jitter is an upper bound, and would replace a longer time of the pod's own.
    drawn = fixed | {"jitterDurationMilliseconds": longest} if longest > shortest else fixed
    annotated = fixed | {"durationFrom": {"expressionFrom": _OWN_TIME}}
    documents = [
        _stage("ghostgpu-job-complete", resources, "DoesNotExist", drawn),
        _stage("ghostgpu-job-complete-annotated", resources, "Exists", annotated),
    ]
    hint = (
        "Stages need a cluster made with `kwokctl create cluster --enable-crds=Stage`, "
        "and kwok's own stage-fast.yaml applied to it."
    )
    return Output(documents, hints=[hint])


def _stage(name: str, resources: list[str], own_time: str, delay: dict[str, Any]) -> Manifest:
    expressions = [
        {"key": ".metadata.deletionTimestamp", "operator": "DoesNotExist"},
        {"key": ".status.phase", "operator": "In", "values": ["Running"]},
        {"key": "(.metadata.ownerReferences // [])[].kind", "operator": "In", "values": ["Job"]},
        {"key": _REQUESTS, "operator": "In", "values": resources},
        {"key": _OWN_TIME, "operator": own_time},
    ]
    spec = {
        "resourceRef": {"apiGroup": "v1", "kind": "Pod"},
        "selector": {"matchExpressions": expressions},
        "weight": _WEIGHT,
        "delay": delay,
        "next": {"statusTemplate": _COMPLETED},
    }
    return manifest("kwok.x-k8s.io/v1alpha1", "Stage", name, spec=spec)


TARGET = Target(render)
