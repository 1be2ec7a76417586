"""A replay, end to end."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ghostgpu.render.loads import SUMMED
from ghostgpu.render.older import for_release
from ghostgpu.render.packing import packed
from ghostgpu.render.releases import OLDEST_MINOR, Release, source_release
from ghostgpu.replay.asking import Asker
from ghostgpu.replay.loading import Loader, Progress
from ghostgpu.replay.luck import left_to_chance
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.profiles import in_aliases, profile_names, read_config
from ghostgpu.replay.programs import Programs, find_programs
from ghostgpu.replay.verdicts import Judge, Replay, Verdict
from ghostgpu.replay.watching import Answer
from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.findings import Finding, one_per_pool_and_code, warning
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.model.registry import Load
from ghostgpu.transform.cluster.gates import gates_to_set
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.questioning import case_of
from ghostgpu.transform.twin.building import build_twin
from ghostgpu.transform.twin.stand_ins import with_bystanders_merged, with_sums_as_pods
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.questions import (
    EMPTY_FLEET,
    group_numbers,
    heeded_nomination,
    in_queue_order,
)

_WITHHELD = Answer("left-out", message="redaction left out a selector of its claim")


@dataclass
class Settings:
    """With `is_held`, someone will look around, so every pod is there as itself."""

    programs: Programs
    scheduler_config: dict[str, Any] = field(default_factory=dict)
    is_held: bool = False
    real_names: bool = False


@contextmanager
def replaying(
    fleet: Fleet, settings: Settings, progress: Progress
) -> Iterator[tuple[Replay, ControlPlane]]:
    """The control plane lasts as long as the context."""
    release, asked = settings.programs.release, {pod.key for pod in fleet.questions}
    twin = build_twin(fleet, workloads=True).cluster
    questions = in_queue_order(pod for pod in twin.pods if pod.key in asked)
    # A nominated pod holds its place, whoever is asked about.
    twin = twin.having(
        Pod, (p for p in twin.pods if p.node or heeded_nomination(p) or p.key in asked)
    )
    config = in_aliases(settings.scheduler_config, fleet)
    # Whoever looks around a held plane must find there the names that the report gives.
    real_names = settings.real_names and not settings.is_held
    judge = Judge(fleet, Caveats(twin), profile_names(config), real_names=real_names)
    cluster, lacking = for_release(with_sums_as_pods(twin), release.minor)
    cluster, findings = packed(
        cluster if settings.is_held else with_bystanders_merged(cluster), release
    )
    findings += lacking
    with ControlPlane(settings.programs, gates_to_set(cluster, release.minor)) as plane:
        progress("the control plane", 0)
        plane.start_server()
        loader = Loader(plane, cluster, progress)
        loader.load_surroundings()
        asker = Asker(plane, loader, judge, is_held=settings.is_held)
        asker.start(config)
        answers = asker.ask([pod for pod in loader.workloads.pods if not pod.node])
        loader.load_others(Load.AFTER_PODS)
        chancy = left_to_chance(fleet) if any(each.node for each in answers.values()) else set()
        verdicts = [
            judge.verdict(pod, answers.get(pod.key, _WITHHELD), group, is_chancy=pod.key in chancy)
            for pod, group in zip(questions, group_numbers(questions), strict=True)
        ]
        findings += [finding for finding in fleet.findings if finding.pool is None]
        findings += _findings(twin, release, loader, verdicts)
        kubeconfig = str(plane.kubeconfig) if settings.is_held else None
        tag = fleet.alias_tag(real_names=real_names)
        yield (
            Replay(verdicts, one_per_pool_and_code(findings), str(release), kubeconfig, tag),
            plane,
        )


def _findings(
    cluster: Cluster, release: Release, loader: Loader, verdicts: list[Verdict]
) -> Iterator[Finding]:
    if cluster.has_only_sums:
        yield SUMMED
    if not cluster.metadata.usage:
        yield EMPTY_FLEET
    if (source := source_release(cluster)) and source.minor != release.minor:
        yield warning(
            "release-differs",
            f"The source ran 1.{source.minor} and these programs are 1.{release.minor}, so a "
            f"verdict may differ. The nearest that --binaries can have is "
            f"1.{max(source.minor, OLDEST_MINOR)}.",
        )
    if loader.refused:
        yield warning(
            "object-refused",
            f"The server refused {len(loader.refused):,} object(s), which are left out. "
            f"The first: {loader.refused[min(loader.refused)]}",
        )
    if missed := sum(verdict.reproduced is False for verdict in verdicts):
        yield warning(
            "not-reproduced",
            f"{missed:,} verdict(s) differ from the source's. Its message dates from its last "
            "attempt and may be stale; otherwise look at each pod's caveats, and try the source's "
            "--scheduler-config.",
        )


def replay(
    snapshot: Snapshot | Source,
    workload: object = None,
    *,
    binaries: Source | None = None,
    scheduler_config: Source | None = None,
    keep: Sequence[str] = (),
    real_names: bool = False,
) -> Replay:
    """A real kube-scheduler's verdict on each Pending pod, or on `workload`."""
    fleet = case_of(snapshot, workload, keep, real_names=real_names)
    fleet.require_questions("Give a workload")
    config = read_config(scheduler_config) if scheduler_config else {}
    settings = Settings(
        find_programs(os.fspath(binaries) if binaries else None), config, real_names=real_names
    )
    with replaying(fleet, settings, lambda _what, _count: None) as (result, _):
        return result
