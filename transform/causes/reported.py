"""A program's own phrase as the cause, where the objects do not show one."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.phrases import Phrase
from ghostgpu.transform.causes.case import Subject
from ghostgpu.transform.causes.commands import dump_command
from ghostgpu.transform.causes.rule import Explanation

DUMP_ADVICE = "Give `why` this dump, or run it on the cluster itself."
# A scheduler tries these only on nodes that have room, so each is a cause by itself.
_LATE_FILTERS = ("volume", "affinity", "claim", "share-refused")


def scheduler_phrases(subject: Subject, meaning: str) -> list[Phrase]:
    """Those whose meaning begins so. An early filter's is a cause only if it refused every node."""
    found = [each for each, _ in subject.evidence.refusals if each.meaning.startswith(meaning)]
    if not found or subject.is_placed or subject.barred:
        return []
    is_open = subject.nearest or not subject.sees_all_nodes or subject.request is None
    is_sole = len(subject.evidence.meanings) == 1 and not subject.has_room
    return found if is_open and (is_sole or meaning in _LATE_FILTERS) else []


def by_scheduler(found: list[Phrase], *more_kinds: str) -> Iterator[Explanation]:
    """`more_kinds` are what a dump needs for a check."""
    if found:
        told = ", ".join(sorted({each.text for each in found}))
        yield Explanation(
            f"Its scheduler says: {told}. The input does not show enough to check that.",
            basis="reported",
            advice=DUMP_ADVICE,
            command=dump_command(*more_kinds),
        )


def by_queue(subject: Subject, found: list[Phrase]) -> Iterator[Explanation]:
    told = max((each.text for each in found), default="")
    if told and not subject.queued:
        yield Explanation(
            f"Its queueing program says: {told}. The input does not show its queues.",
            basis="reported",
            advice="Run `why` on the cluster itself, with the role that "
            "`ghostgpu rbac --workloads` prints.",
        )
