"""kwok Stages that let a Job's GPU pods run for a while before they complete."""

from typing import Any

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.recipe import KUBECTL, Needs
from ghostgpu.render.targets import Output, Target
from ghostgpu.snapshot.durations import RUN_TIME
from ghostgpu.snapshot.model.objects import Manifest, manifest
from ghostgpu.transform.hardware.tables import is_accelerator_resource
from ghostgpu.transform.twin.building import Twin

_OWN_TIME = f'.metadata.annotations["{RUN_TIME}"]'
_NUMBER = "[0-9]+([.][0-9]+)?"
_TIME = f"^({_NUMBER}d?|({_NUMBER}(ms|s|m|h))+)$"
# kwok reads only Go's durations, and takes anything else for the stage's own time.
_AS_DURATION = (
    f'{_OWN_TIME} | if test("{_TIME}") | not then "0s"'
    ' elif endswith("d") then (rtrimstr("d") | tonumber * 24 | tostring) + "h"'
    ' elif test("[0-9]$") then . + "s" else . end'
)
_STAGE_FAST = "https://github.com/kubernetes-sigs/kwok/releases/download/v0.8.0/stage-fast.yaml"
_CLAIM = "resource-claim"
_REQUESTS = (
    "(((.spec.containers // []) + (.spec.initContainers // []))[]"
    " | .resources.limits // {} | keys[]), "
    f'((.spec.resourceClaims // [])[] | "{_CLAIM}")'
)
# kwok draws among matching stages by weight, and its instant `pod-complete` has weight 0.
_WEIGHT = 100
_COMPLETED = """\
{{ $time := index (or .metadata.annotations dict) "<annotation>" }}
{{ $ok := or (not $time) (regexMatch "<time>" (toString $time)) }}
{{ $finished := Now }}
{{ $started := or .status.startTime $finished }}
{{ if $ok }}
phase: Succeeded
{{ else }}
phase: Failed
reason: InvalidRunTime
message: "<annotation> is not a time such as 90s, 1h30m or 1d"
{{ end }}
containerStatuses:
{{ range .spec.containers }}
- name: {{ .name | Quote }}
  image: {{ .image | Quote }}
  ready: false
  started: false
  restartCount: 0
  state:
    terminated:
      exitCode: {{ if $ok }}0{{ else }}1{{ end }}
      reason: {{ if $ok }}Completed{{ else }}Error{{ end }}
      startedAt: {{ $started | Quote }}
      finishedAt: {{ $finished | Quote }}
{{ end }}
""".replace("<annotation>", RUN_TIME).replace("<time>", _TIME)


def render(twin: Twin, options: RenderOptions) -> Output:
    names = {name for node in twin.cluster.nodes for name in node.capacity}
    resources = [*sorted(filter(is_accelerator_resource, names)), _CLAIM]
    shortest, longest = (round(seconds * 1000) for seconds in options.run_seconds)
    fixed = {"durationMilliseconds": shortest}
    # The jitter is an upper bound, and would replace a longer time of the pod's own.
    drawn = fixed | {"jitterDurationMilliseconds": longest} if longest > shortest else fixed
    annotated = fixed | {"durationFrom": {"expressionFrom": _AS_DURATION}}
    documents = [
        _stage("ghostgpu-job-complete", resources, "DoesNotExist", drawn),
        _stage("ghostgpu-job-complete-annotated", resources, "Exists", annotated),
    ]
    # The flag turns kwok's built-in stages off, so they are applied as objects.
    needs = Needs(flags=["--enable-crds=Stage"], steps=[f"{KUBECTL} apply -f {_STAGE_FAST}"])
    return Output(documents, needs=needs)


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
