"""Runs the unchanged copy too, since a change's effects are only what differs from that."""

from ghostgpu.replay.baseline import Waiting, displaced, size_of
from ghostgpu.replay.changes import planned
from ghostgpu.replay.loading import Progress
from ghostgpu.replay.session import Session, Settings
from ghostgpu.replay.verdicts import Replay
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.twin.building import build_twin

_UNSEEN = {
    *("fleet-empty", "occupancy-summed", "object-refused", "program-missing", "selector-used"),
    *("list-forbidden", "list-failed", "list-partial", "dump-refused", "archive-cut"),
    *("usage-no-pods", "usage-one-namespace", "usage-partial"),
}


def with_baseline(
    result: Replay, changed: Session, fleet: Fleet, settings: Settings, progress: Progress
) -> Replay:
    if not (effects := result.effects):
        return result
    before = fleet.before or fleet
    plan = planned(before, build_twin(before, workloads=True).cluster, {})
    with Session(
        before, settings, lambda what, n: progress(f"the baseline: {what}", n)
    ) as unchanged:
        earlier = unchanged.run(plan).effects
    assert earlier
    names = fleet.names_from(before, "namespace", "pod")
    anyway = {"/".join(names.get(p, p) for p in each.split("/")) for each in earlier.started}
    effects.started = [each for each in effects.started if each not in anyway]
    effects.displaced = displaced(unchanged.backlog, changed.backlog, unchanged.workloads, fleet)
    result.waiting = Waiting(size_of(unchanged.backlog), size_of(changed.backlog))
    result.doubts = [] if changed.plan.only_adds_room else _doubts(result)
    if effects.displaced:
        result.verdict = "displaces"
    elif effects.blocked:
        result.verdict = "blocked"
    else:
        result.verdict = "undecided" if result.doubts else "safe"
    return result


def _doubts(result: Replay) -> list[str]:
    """What keeps the copy from showing that the change is safe."""
    found = [each.message for each in result.findings if each.code in _UNSEEN]
    found += (
        f"For {pod.namespace}/{pod.name}, {pod.doubts[0]}."
        for pod in result.pods
        if pod.doubts and pod.was == "running"
    )
    return found
