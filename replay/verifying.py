"""Tries each fix that `why` proposes on the real programs."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from ghostgpu.replay.changes import Plan, flags_of, planned
from ghostgpu.replay.loading import Progress
from ghostgpu.replay.session import Session, Settings
from ghostgpu.replay.verdicts import PLACED, Replay, Verdict
from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.snapshot.model.objects import Object
from ghostgpu.transform.causes.answers import Stuck, Why
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.twin.building import build_twin

_ABOUT_THE_COPY = ("release-differs", "object-refused", "program-missing", "feature-not-in-release")
_DOUBTS = ("not reproduced", "another scheduler", "omits")


def verify(
    fleet: Fleet, why: Why, applied: Mapping[str, Object], settings: Settings, progress: Progress
) -> None:
    """Sets `verified`. It stays None unless the workload is stuck on the unchanged copy too."""
    twin = build_twin(fleet, workloads=True).cluster
    plans: dict[tuple[str, ...], Plan] = {}
    for fix in (fix for each in why.stuck for fix in each.fixes if fix.changes):
        flags, changed = flags_of(fix.changes), twin
        for new in (applied[text] for text in flags.get("apply", ())):
            changed = changed.having(
                type(new), (new if o.key == new.key else o for o in changed[type(new)])
            )
        # The pods of a Workload that waits cannot be changed on the copy.
        with suppress(MisuseError):
            plans[fix.changes] = planned(fleet, changed, flags)
    if not plans:
        return
    step = "the copy"
    movable = [pod for plan in plans.values() for pod in plan.evictions]
    with Session(
        fleet, settings, lambda what, _: progress(f"{step}: {what}", 0), movable
    ) as session:
        before = session.run(planned(fleet, twin, {}))
        results = {}
        for number, (changes, plan) in enumerate(plans.items(), 1):
            step = f"fix {number} of {len(plans)}"
            results[changes] = session.run(plan)
    why.findings += [each for each in before.findings if each.code in _ABOUT_THE_COPY]
    for entry in (each for each in why.stuck if _has_started(each, before) is False):
        entry.fixes = [
            replace(fix, verified=_has_worked(entry, results[fix.changes]))
            if fix.changes in results
            else fix
            for fix in entry.fixes
        ]


def _has_worked(entry: Stuck, after: Replay) -> bool | None:
    effects = after.effects
    assert effects
    return (
        False if effects.unplaced or effects.lost or effects.blocked else _has_started(entry, after)
    )


def _has_started(entry: Stuck, result: Replay) -> bool | None:
    """None if the copy cannot say."""

    def is_its(pod: Verdict) -> bool:
        is_made_here = pod.name.rpartition("-")[0] == entry.name
        return (pod.namespace, pod.was) == (entry.namespace, "pending") and (
            pod.name in entry.pods or is_made_here
        )

    pods = list(filter(is_its, result.pods))
    groups = [g for g in result.groups if (g.namespace, g.name) == (entry.namespace, entry.name)]
    is_doubtful = any(word in text for pod in pods for text in pod.caveats for word in _DOUBTS)
    if (
        is_doubtful
        or not (pods or groups)
        or "left-out" in [*(p.outcome for p in pods), *(g.outcome for g in groups)]
    ):
        return None
    return all(g.outcome != "pending" for g in groups) and all(p.outcome in PLACED for p in pods)
