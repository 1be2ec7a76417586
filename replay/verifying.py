"""Tries each fix that `why` proposes on the real programs."""

from collections.abc import Mapping

from msgspec.structs import replace

from ghostgpu.replay.changes import Plan, flags_of, planned
from ghostgpu.replay.loading import Progress
from ghostgpu.replay.session import Session, Settings
from ghostgpu.replay.verdicts import PLACED, Replay, Verdict
from ghostgpu.snapshot.model.objects import Object
from ghostgpu.snapshot.model.phrases import spelled
from ghostgpu.snapshot.wording import counted, some
from ghostgpu.transform.causes.answers import Fix, Stuck, Why
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.twin.building import build_twin

_ABOUT_THE_COPY = ("release-differs", "object-refused", "program-missing", "feature-not-in-release")


def verify(
    fleet: Fleet, why: Why, applied: Mapping[str, Object], settings: Settings, progress: Progress
) -> None:
    """`verified` stays None unless the workload is stuck on the unchanged copy too."""
    twin = build_twin(fleet, workloads=True).cluster
    plans: dict[tuple[str, ...], Plan] = {}
    for fix in (fix for each in why.stuck for fix in each.fixes if fix.changes):
        flags, changed = flags_of(fix.changes), twin
        for new in (applied[text] for text in flags.get("apply", ())):
            changed = changed.having(
                type(new), (new if o.key == new.key else o for o in changed[type(new)])
            )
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
    for entry in why.stuck:
        entry.fixes = [
            _judged(fix, entry, before, results[fix.changes]) if fix.changes else fix
            for fix in entry.fixes
        ]


def _judged(fix: Fix, entry: Stuck, before: Replay, after: Replay) -> Fix:
    has_started, detail = _outcome(entry, before)
    if has_started is not False:
        return replace(fix, trial=detail or "it starts on the unchanged copy too")
    effects = after.effects
    assert effects
    if effects.blocked:
        detail = f"PodDisruptionBudget {effects.blocked[0].budget} forbids it"
        return replace(fix, verified=False, trial=detail)
    if displaced := effects.unplaced + effects.lost:
        return replace(fix, verified=False, trial=f"it leaves {some(displaced, 2)} with no place")
    verified, detail = _outcome(entry, after)
    return replace(fix, verified=verified, trial=detail)


def _outcome(entry: Stuck, result: Replay) -> tuple[bool | None, str | None]:
    """Whether it has started, which is None if the copy cannot say, and if not then why."""

    def is_its(pod: Verdict) -> bool:
        is_made_here = pod.name.rpartition("-")[0] == entry.name
        return (pod.namespace, pod.was) == (entry.namespace, "pending") and (
            pod.name in entry.pods or is_made_here
        )

    pods = list(filter(is_its, result.pods))
    groups = [g for g in result.groups if (g.namespace, g.name) == (entry.namespace, entry.name)]
    doubts = [text for pod in pods for text in pod.doubts]
    doubts += (some(each.caveats) for each in groups if each.outcome == "left-out")
    if doubts or not (groups or pods):
        return None, next(filter(None, doubts), "the copy does not hold it")
    for group in (each for each in groups if each.outcome == "pending"):
        told = "; ".join(group.reasons + group.caveats)
        return False, f"it still waits in {group.program}{told and f', which says: {told}'}"
    if waiting := [pod for pod in pods if pod.outcome not in PLACED]:
        told = spelled(waiting[0].reasons) or "; ".join(waiting[0].caveats)
        return False, f"{counted(len(waiting), 'pod')} would still wait{told and f', for {told}'}"
    return True, None
