"""What `up` makes of a file before it starts: its names, its load and a target's queues."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.stage import target_named
from ghostgpu.replay.changes import Flags, plan_of
from ghostgpu.replay.loading import Progress
from ghostgpu.replay.session import Settings
from ghostgpu.replay.twin import Twin, running
from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.model.core import Namespace
from ghostgpu.snapshot.model.dra import ResourceClaim
from ghostgpu.snapshot.model.fleet import DeviceUsage, NodeUsage
from ghostgpu.snapshot.model.groups import QUEUEING_PROGRAMS
from ghostgpu.snapshot.model.objects import Manifest, Stored
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster.marks import POOL_LABEL
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.questions import case_of
from ghostgpu.transform.twin.building import build_twin

TARGETS = "kueue", "kai"
_ALIASED = note(
    "twin-aliased",
    "The file is redacted, so the twin has its aliases and not the real names. A manifest that "
    "names a namespace, label, class or queue must use those. The raw file gives the real ones.",
)
_BARE = note(
    "twin-bare",
    "The file has no workloads, so the twin has none of the source's namespaces, priority "
    "classes, quotas or queues. `ghostgpu snapshot --workloads` keeps them.",
)
# Those two notes say it, in words for a twin.
_TOLD = "keep-too-late", "fleet-empty"


@contextmanager
def started(
    snapshot: Snapshot | Source,
    settings: Settings,
    flags: Flags,
    progress: Progress,
    *,
    is_empty: bool,
    run_seconds: tuple[float, float],
    target: str | None,
) -> Iterator[Twin]:
    fleet = case_of(snapshot, None, "*", real_names=True, applied=flags.get("apply", ()))
    settings = replace(settings, real_names=True)
    findings = [] if fleet.has_real_names else [_ALIASED]
    findings += [] if fleet.cluster.metadata.workloads else [_BARE]
    queues: list[Manifest] = []
    if target:
        queues, settings = _with_target(fleet, target, settings, findings)
    if is_empty:
        fleet = _emptied(fleet)
    plan = plan_of(fleet, flags, is_held=True)
    with running(fleet, plan, settings, progress, run_seconds, queues) as twin:
        twin.findings[:] = [*findings, *(each for each in twin.findings if each.code not in _TOLD)]
        yield twin


def _with_target(
    fleet: Fleet, target: str, settings: Settings, findings: list[Finding]
) -> tuple[list[Manifest], Settings]:
    if target not in TARGETS:
        raise MisuseError(f"a twin has no target {target}.", f"Use {' or '.join(TARGETS)}.")
    program = QUEUEING_PROGRAMS[target]
    if lacking := settings.programs.lacking(target):
        raise GhostgpuError(
            f"cannot find {', '.join(lacking)}, so no Job could pass through {program.title}.",
            f"Run `ghostgpu setup {target}`, or go on without --target.",
        )
    if fleet.cluster[program.queue]:
        message = (
            f"The file has queues of {program.title} too, so the cards are in two quotas. "
            "Without --target the twin has only the file's own."
        )
        findings.append(warning("twin-two-quotas", message))
    twin = build_twin(fleet.without_plain_nodes())
    output = target_named(target).render(twin, RenderOptions(kwok_taint=False))
    findings += output.findings
    # The target's flavors choose their nodes by it.
    for pool, nodes in fleet.members.items():
        for node in nodes:
            node.labels = node.labels | {POOL_LABEL: pool}
    configs = settings.configs | {target: output.config | settings.configs.get(target, {})}
    return list(output.documents), replace(settings, configs=configs, queueing=[program])


def _emptied(fleet: Fleet) -> Fleet:
    cluster = fleet.cluster
    implied = {pod.namespace: Namespace(pod.namespace) for pod in cluster.pods}
    namespaces = implied | {each.name: each for each in cluster[Namespace]}
    loads: tuple[type[Stored], ...] = (Pod, ResourceClaim, NodeUsage, DeviceUsage)
    groups = (program.group for program in QUEUEING_PROGRAMS.values())
    for stored in chain(loads, groups):
        cluster = cluster.having(stored, [])
    return replace(fleet, cluster=cluster.having(Namespace, namespaces.values()))
