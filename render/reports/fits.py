"""The result of `fit`, for a terminal."""

from collections.abc import Iterator

from ghostgpu.render.reports.text import alias_line, pods_named, wrapped
from ghostgpu.snapshot.model.phrases import spelled
from ghostgpu.snapshot.wording import counted, some
from ghostgpu.transform.fitting.answers import Fit, Miss, PodFit, PoolFit, WorkloadFit
from ghostgpu.transform.workloads.caveats import BEYOND_REPLAY

_BASES = {
    "workloads": "the pods that were running",
    "usage": "the usage of each node",
    "empty": "an empty fleet",
}
_DOMAINS_SHOWN = 8


def write(fit: Fit) -> str:
    groups: dict[int, list[PodFit]] = {}
    for pod in fit.pods:
        groups.setdefault(pod.group, []).append(pod)
    lines = [line for pods in groups.values() for line in (*_group(pods, fit.within), "")]
    for each in fit.workloads:
        if each.topology or each.kind == "DaemonSet" or each.roles > 1:
            lines += wrapped("", _whole(each))
    lines.append(f"Each is judged alone, without preemption, against {_BASES[fit.basis]}.")
    return "\n".join(lines + alias_line(fit.aliases)) + "\n"


def _whole(workload: WorkloadFit) -> str:
    verdict = {True: "fits", False: "does not fit", None: "may fit"}[workload.fits]
    pods = "on every node that it selects" if workload.kind == "DaemonSet" else ""
    pods = pods or f"with all its {counted(workload.pods, 'pod')}"
    within = f" in one {workload.topology}" if workload.topology else ""
    return f"{workload.namespace}/{workload.kind} {workload.name} {verdict} {pods}{within}."


def _group(pods: list[PodFit], within: str | None) -> Iterator[str]:
    pod = pods[0]
    asks = ", ".join(f"{quantity} {name}" for name, quantity in pod.requests.items())
    who = pods_named(pod.namespace, [each.name for each in pods])
    yield from wrapped("", f"{who}{asks and f' ({asks})'}: {_verdict(pod, len(pods))}")
    is_short = pod.copies < len(pods)
    topics = {
        "Reasons": ([spelled(pod.reasons)] if pod.fits is False else []),
        "Nearest": map(_miss, pod.nearest if is_short else ()),
        "In the way": [
            f"on {each.node}, at lower priority: {some(each.pods)}"
            for each in (pod.in_the_way if is_short else ())
        ],
        "Domains": _domains(pod, len(pods), within) if within else (),
        "Pools": () if pod.fits is None and "claims" in pod.undecided else _pools(pod),
        "Undecided": ([_undecided(pod)] if pod.fits is None else []),
        "Caveats": pod.caveats,
    }
    for topic, texts in topics.items():
        for index, text in enumerate(texts):
            yield from wrapped(f"  {'' if index else topic:<12}", text)


def _verdict(pod: PodFit, wanted: int) -> str:
    if pod.fits is False:
        return "does not fit"
    if pod.fits is None and "claims" in pod.undecided:
        return "undecided"
    if pod.fits is None:
        return f"undecided, with room for at most {pod.copies:,}"
    if pod.copies < wanted:
        return f"only {pod.copies:,} of {wanted:,} fit"
    return f"fits, with room for {pod.copies:,} in all"


def _undecided(pod: PodFit) -> str:
    can_replay = bool(set(pod.undecided) - BEYOND_REPLAY)
    way_out = "`ghostgpu replay` asks a real scheduler" if can_replay else "fit cannot see that"
    return f"{', '.join(pod.undecided)}; {way_out}"


def _miss(miss: Miss) -> str:
    verb = "lacks" if len(miss.nodes) == 1 else "lack"
    lacks = " and ".join(miss.lacks)
    return f"{counted(len(miss.nodes), 'node')} {verb} only {lacks}: {some(miss.nodes, 2)}"


def _pools(pod: PodFit) -> Iterator[str]:
    """Those that come nearest go first, and those that are stopped alike share a line."""
    alike: dict[str, list[str]] = {}
    for pool in sorted(pod.pools, key=lambda each: (-each.copies, not each.shortages)):
        alike.setdefault(_pool(pool), []).append(pool.pool)
    return (f"{some(names)}: {text}" for text, names in alike.items())


def _pool(pool: PoolFit) -> str:
    parts = [f"room for {pool.copies:,} on {counted(pool.passing, 'node')}"] if pool.copies else []
    parts += [
        f"{each.free} {each.resource} free, at most {each.most_on_one_node} on one node"
        if each.free != "0"
        else f"no {each.resource} free"
        for each in pool.shortages
    ]
    told = {f"Insufficient {each.resource}" for each in pool.shortages}
    if rest := {reason: nodes for reason, nodes in pool.reasons.items() if reason not in told}:
        is_unanimous = list(rest.values()) == [pool.nodes]
        parts.append(next(iter(rest)).removeprefix("node(s) ") if is_unanimous else spelled(rest))
    return "; ".join(parts)


def _domains(pod: PodFit, wanted: int, label: str) -> Iterator[str]:
    most = max((domain.copies for domain in pod.domains), default=0)
    gang = (
        f", so the {wanted:,} {'do not ' if most < wanted else ''}fit in one" if wanted > 1 else ""
    )
    if pod.fits is None and most >= wanted > 1:
        gang = f", so the {wanted:,} may fit in one"
    yield f"at most {most:,} within one {label}{gang}"
    for domain in pod.domains[:_DOMAINS_SHOWN]:
        yield f"{domain.value}: room for {domain.copies:,} on its {counted(domain.nodes, 'node')}"
    if len(pod.domains) > _DOMAINS_SHOWN:
        yield f"and {len(pod.domains) - _DOMAINS_SHOWN:,} more, with no more room than these"
