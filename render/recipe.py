"""The commands that take the output of `render` to a usable kwok cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from ghostgpu.render.releases import KWOKCTL_PATCHES, Release
from ghostgpu.transform.cluster.gates import Gate

KUBECTL = "kubectl --context kwok-kwok"
# A new Node is tainted, and a controller lifts that some time after the Node is Ready.
_WAIT = (
    f"while {KUBECTL} get nodes -o 'jsonpath={{..taints}}' "
    "| grep node.kubernetes.io/not-ready >/dev/null; do sleep 1; done"
)


@dataclass(frozen=True)
class Needs:
    """What one target asks of the cluster. `steps` come between creating it and the apply."""

    release: Release | None = None
    gates: Sequence[Gate] = ()
    flags: Sequence[str] = ()
    steps: Sequence[str] = ()


def recipe(needs: Sequence[Needs]) -> list[str]:
    """Nothing, unless some target names a release."""
    if not (releases := [each.release for each in needs if each.release]):
        return []
    release, gates = max(releases), sorted({gate for each in needs for gate in each.gates})
    words = [f"KWOK_KUBE_VERSION={release} kwokctl create cluster"]
    if gates:
        words.append(f"--kube-feature-gates={','.join(f'{gate.name}=true' for gate in gates)}")
    if apis := [gate.api for gate in gates if gate.api]:
        words.append(f"--kube-runtime-config={','.join(f'{api}=true' for api in apis)}")
    words += [*(flag for each in needs for flag in each.flags), "--disable-qps-limits"]

    steps = [step for each in needs for step in each.steps]
    steps += [f"{KUBECTL} apply --server-side -f twin.yaml", _WAIT]
    is_listed = release.minor in KWOKCTL_PATCHES
    where = (
        "" if is_listed else f" (kwokctl v0.8.0 gets 1.{release.minor} only on Linux or in Docker)"
    )
    return [
        f"Save this output as twin.yaml. To create a cluster{where}, load it, and wait until its "
        "nodes are usable:",
        *(f"  {step}" for step in [" ".join(words), *steps]),
    ]
