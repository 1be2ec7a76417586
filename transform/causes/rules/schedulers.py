"""What only a scheduler's silence can tell, and what nothing explains."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.controllers import StatefulSet
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import dump_command, kubectl
from ghostgpu.transform.causes.evidence import Remark
from ghostgpu.transform.causes.reported import DUMP_ADVICE
from ghostgpu.transform.causes.rule import ANY_NODE, Explanation, rule
from ghostgpu.transform.causes.sentences import few, joined, nodes_text

_START_IT = "See that a scheduler of that name is running, or leave schedulerName out."
_LEASES = kubectl("get", "leases", "-A")


def _of_pod(subject: Subject) -> list[Remark]:
    return [each for each in subject.evidence.remarks if each.about.kind == "Pod"]


def _is_ignored(subject: Subject, case: Case) -> bool:
    """It is due an answer, and has had none."""
    pod = subject.pod
    if subject.state != "pending" or pod.form or subject.blocks:
        return False
    lacks_volume = any(m.refusal or m.is_provisioning for m in case.caveats.volumes.of(pod))
    lacks_claim = any(each.lack == "claim" for each in case.devices.needs(pod))
    is_spoken_of = subject.is_answered or _of_pod(subject)
    return not (is_spoken_of or subject.is_held_back or lacks_volume or lacks_claim)


def _is_at_work(scheduler: str, case: Case) -> bool:
    return scheduler == DEFAULT_SCHEDULER or scheduler in case.active_schedulers


@rule("no-scheduler", gate="scheduler", advice=_START_IT, explains=ANY_NODE)
def no_scheduler(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Nothing has spoken of the pod, and the scheduler that it names has placed no other."""
    name = subject.pod.spec.scheduler_name
    if _is_ignored(subject, case) and not _is_at_work(name, case):
        summary = f"Its scheduler, {name}, has never answered it, and has placed no other pod."
        yield Explanation(summary, basis="inferred", command=_LEASES)


def _not_shown(subject: Subject, case: Case) -> list[str]:
    gaps = {
        "what the pod asks for": subject.request is None,
        "all the nodes": not subject.sees_all_nodes,
        "what runs on the nodes": not case.cluster.metadata.usage,
    }
    lacking = [text for text, is_lacking in gaps.items() if is_lacking]
    return lacking or ([] if subject.nearest else ["the nodes that would do"])


def _contradiction_text(subject: Subject, case: Case) -> str:
    nearest, fits = subject.nearest, ""
    if nearest and subject.has_room:
        nodes = nodes_text(case.names(nearest.roomy_nodes), nearest.count)
        fits = (
            f"By the objects it fits on {nodes}: cards, other resources, taints, selectors, "
            "ports, affinity and volumes were checked. "
        )
    if points := subject.verdict.open_points:
        return f"{fits}What was not judged is: {', '.join(points)}."
    name = subject.pod.spec.scheduler_name
    if not subject.is_answered and (reasons := sorted({each.reason for each in _of_pod(subject)})):
        return f"{fits}It was answered with {few(reasons)}, which no rule of ghostgpu reads."
    if subject.program:
        return f"{fits}The input does not show its {subject.program.title} queue."
    if not subject.is_answered:
        return f"{fits}Its scheduler, {name}, has not answered it, and may be down or busy."
    return f"{fits}So the refusal is stale, or comes from an extender, a plugin or a bug."


def _unmade_text(subject: Subject) -> str:
    controller = subject.controller
    if isinstance(controller, StatefulSet) and controller.status.replicas:
        return "A StatefulSet may make each pod only once the one before it is ready."
    if controller and controller.status.failed:
        return "A pod of it has failed, and a Job waits up to six minutes before it makes another."
    return "Its pods have not been created, and no quota or refusal says why."


@rule(
    "unknown",
    gate="scheduler",
    advice="Read what its scheduler said, and try the case with `ghostgpu replay`.",
    is_last_resort=True,
)
def unknown(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Nothing in the input explains it, or the objects contradict the refusal."""
    if subject.would_start:
        return
    is_unmade = subject.state == "unmade"
    lacking = [] if subject.queued and is_unmade else _not_shown(subject, case)
    if subject.queued and (is_unmade or subject.has_room):
        fit = ", and its pods would fit" if subject.has_room else ""
        summary = (
            f"By the objects its queue has room for it{fit}. So the refusal is stale, or comes "
            "from a setting that is not captured, or a bug."
        )
    elif lacking:
        summary = f"The input does not settle it, since it does not show {joined(lacking, 'or')}."
    elif is_unmade:
        summary = _unmade_text(subject)
    else:
        summary = _contradiction_text(subject, case)
    if told := [f"{n} {p.text}" if n else p.text for p, n in subject.evidence.refusals]:
        summary += f" The scheduler said: {', '.join(told)}."
    if lacking:
        yield Explanation(summary, advice=DUMP_ADVICE, command=dump_command())
    else:
        advice = "An Event lasts an hour, so look for a new one." if is_unmade else ""
        yield Explanation(summary, advice=advice, command=subject.on_pod("describe"))
