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
from ghostgpu.replay.profiles import in_aliases, profile_names, read_configs
from ghostgpu.replay.programs import Programs, find_programs
from ghostgpu.replay.queues.groups import Groups, GroupVerdict
from ghostgpu.replay.verdicts import Judge, Replay, Verdict
from ghostgpu.replay.watching import Answer
from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.findings import Finding, one_per_pool_and_code, warning
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.model.registry import Load
from ghostgpu.transform.cluster.gates import gates_to_set
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.questioning import case_of
from ghostgpu.transform.queues.programs import waiters_of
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
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_held: bool = False
    real_names: bool = False


def require_something(fleet: Fleet, way_out: str) -> None:
    if not waiters_of(fleet.cluster):
        fleet.require_questions(way_out)


@contextmanager
def replaying(
    fleet: Fleet, settings: Settings, progress: Progress
) -> Iterator[tuple[Replay, ControlPlane]]:
    """The control plane lasts as long as the context."""
    release, asked = settings.programs.release, {pod.key for pod in fleet.questions}
    groups = Groups(build_twin(fleet, workloads=True).cluster, settings.programs, fleet.asked)
    twin = groups.cluster
    questions = in_queue_order(pod for pod in twin.pods if pod.key in asked)
    # A nominated pod holds its place, and a waiting group its turn, whoever is asked about.
    needed = asked | groups.pods.keys()
    twin = twin.having(
        Pod, (p for p in twin.pods if p.node or heeded_nomination(p) or p.key in needed)
    )
    config = in_aliases(settings.configs.get("kube-scheduler", {}), fleet)
    # Whoever looks around a held plane must find there the names that the report gives.
    real_names = settings.real_names and not settings.is_held
    judge = Judge(fleet, Caveats(twin), profile_names(config), real_names=real_names)
    cluster, lacking = for_release(with_sums_as_pods(twin), release.minor)
    cluster, findings = packed(
        cluster if settings.is_held else with_bystanders_merged(cluster), release
    )
    with ControlPlane(settings.programs, gates_to_set(cluster, release.minor)) as plane:
        progress("the control plane", 0)
        plane.start_server()
        loader = Loader(plane, cluster, progress)
        loader.load_surroundings()
        own = [pod for pod in loader.workloads.pods if not (pod.node or pod.key in groups.pods)]
        answers: dict[Key, Answer] = {}
        if own or settings.is_held or config:
            asker = Asker(plane, loader, judge, is_held=settings.is_held)
            asker.start(config)
            answers = asker.ask(own)
        chancy = left_to_chance(fleet) if any(each.node for each in answers.values()) else set()
        answers |= groups.run(plane, loader, settings.configs, is_held=settings.is_held)
        loader.load_others(Load.AFTER_PODS)

        def verdict(pod: Pod, number: int) -> Verdict:
            answer = answers.get(pod.key, _WITHHELD)
            if waiter := groups.pods.get(pod.key):
                return judge.verdict_in_group(
                    pod, answer, number, waiter.program, groups.agrees(waiter)
                )
            return judge.verdict(pod, answer, number, is_chancy=pod.key in chancy)

        result = Replay(
            list(map(verdict, questions, group_numbers(questions))),
            [],
            str(release),
            list(groups.verdicts(fleet.translator(real=real_names), compares=True)),
            str(plane.kubeconfig) if settings.is_held else None,
            fleet.alias_tag(real_names=real_names),
        )
        findings += lacking + [finding for finding in fleet.findings if finding.pool is None]
        findings += [*groups.findings(), *_findings(twin, release, loader, result)]
        result.findings = one_per_pool_and_code(findings)
        yield result, plane


def _findings(
    cluster: Cluster, release: Release, loader: Loader, result: Replay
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
    verdicts: list[Verdict | GroupVerdict] = [*result.pods, *result.groups]
    if missed := sum(each.reproduced is False for each in verdicts):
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
    binaries: Source | Sequence[Source] | None = None,
    scheduler_config: Source | Sequence[Source] | None = None,
    keep: Sequence[str] = (),
    real_names: bool = False,
) -> Replay:
    """A real kube-scheduler's verdict on each Pending pod, or on `workload`."""
    fleet = case_of(snapshot, workload, keep, real_names=real_names)
    require_something(fleet, "Give a workload")
    programs, configs = find_programs(*_paths(binaries)), read_configs(*_paths(scheduler_config))
    settings = Settings(programs, configs, real_names=real_names)
    with replaying(fleet, settings, lambda _what, _count: None) as (result, _):
        return result


def _paths(given: Source | Sequence[Source] | None) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else given or []
    return [os.fspath(each) for each in paths]
