"""A replay, end to end."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ghostgpu.replay.changes import Flags, Plan, flags_of, planned
from ghostgpu.replay.loading import Progress
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.profiles import read_configs
from ghostgpu.replay.programs import find_programs
from ghostgpu.replay.session import Session, Settings
from ghostgpu.replay.verdicts import Replay
from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.questions import case_of
from ghostgpu.transform.queues.programs import queued_groups_of
from ghostgpu.transform.twin.building import build_twin


def plan_of(fleet: Fleet, flags: Flags, *, is_held: bool = False) -> Plan:
    twin = build_twin(fleet, workloads=True).cluster
    if any(flags.values()):
        return planned(fleet, twin, flags)
    if not (is_held or queued_groups_of(twin)):
        fleet.require_questions("Give a workload with -f")
    return Plan(twin)


@contextmanager
def replaying(
    fleet: Fleet, plan: Plan, settings: Settings, progress: Progress
) -> Iterator[tuple[Replay, ControlPlane]]:
    """The control plane lasts as long as the context."""
    with Session(fleet, settings, progress, plan.evictions) as session:
        result = session.run(plan)
        assert session.plane
        yield result, session.plane


def replay(
    snapshot: Snapshot | Source,
    workload: object = None,
    *,
    binaries: Source | Sequence[Source] | None = None,
    scheduler_config: Source | Sequence[Source] | None = None,
    changes: Sequence[str] = (),
    keep: Sequence[str] = (),
    real_names: bool = False,
) -> Replay:
    """The real programs' verdict on each Pending pod, or on `workload`.

    `changes` are flags of the command and their values, as a fix of `why` has them.
    """
    flags = flags_of(changes)
    fleet = case_of(snapshot, workload, keep, real_names=real_names, applied=flags.get("apply", ()))
    plan = plan_of(fleet, flags)
    programs, configs = find_programs(*_paths(binaries)), read_configs(*_paths(scheduler_config))
    settings = Settings(programs, configs, real_names=real_names)
    with replaying(fleet, plan, settings, lambda _what, _count: None) as (result, _):
        return result


def _paths(given: Source | Sequence[Source] | None) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else given or []
    return [os.fspath(each) for each in paths]
