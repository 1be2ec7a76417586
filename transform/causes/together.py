"""Whether the workloads of one file, which would each fit, fit at once."""

from msgspec.structs import replace

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.causes.case import Case
from ghostgpu.transform.fitting.inputs import PodRequest
from ghostgpu.transform.fitting.verdicts import fit_at_once, topology_of
from ghostgpu.transform.workloads.owners import Named

NOT_PACKED = "whether its unlike pods fit at once"


def _fit(case: Case, pods: list[Pod]) -> bool | None:
    requests = [PodRequest.of(pod, case.caveats) for pod in pods]
    if len({each.key for each in requests}) < 2 and not topology_of(pods):
        return True
    return fit_at_once(case.fleet, pods, requests)


def rivals_among(
    case: Case, asked: dict[Named, list[Pod]]
) -> tuple[dict[Named, list[Named]], list[str]]:
    """Those that do not fit, each with the others that are in its way, and any open point."""
    asked = {named: pods for named, pods in asked.items() if named.kind != "DaemonSet"}
    verdicts = {named: _fit(case, pods) for named, pods in asked.items()}
    rivals: dict[Named, list[Named]] = {n: [] for n, fits in verdicts.items() if fits is False}
    rest, together = [each for each in asked if each not in rivals], None
    if len(rest) > 1:
        pods = [replace(pod, topology="") for named in rest for pod in asked[named]]
        together = fit_at_once(case.fleet, pods, [PodRequest.of(p, case.caveats) for p in pods])
        if together is False:
            rivals |= {named: [each for each in rest if each != named] for named in rest}
    is_open = None in verdicts.values() or (len(rest) > 1 and together is None)
    return rivals, [NOT_PACKED] if is_open else []
