"""A queue's block on a group, as a cause and as a fix."""

from collections.abc import Iterator

from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.fixes import FixMaker, Proposal, Shortfall, object_patch
from ghostgpu.transform.causes.rule import Explanation


def explained_block(subject: Subject, code: str, *, is_soft: bool = False) -> Iterator[Explanation]:
    """The first of that code. A soft one counts only where there is no other."""
    blocks = (each for each in subject.blocks if each.code == code)
    block = min(blocks, key=lambda each: each.is_soft, default=None)
    if subject.queued and block and block.is_soft == is_soft:
        kind, summary = subject.queued.program.group_kind, block.summary
        if code.startswith("queue-") and _would_fit(subject):
            summary += " Its pods would fit."
        command = subject.kubectl("describe", f"{kind.plural}.{kind.group}")
        yield Explanation(summary, block.objects, command=command)


def _would_fit(subject: Subject) -> bool:
    if gang := subject.gang:
        return subject.has_room and gang.fits and gang.fits_within
    return subject.has_room and subject.verdict.copies >= subject.pods


def remedies(code: str) -> FixMaker:
    def make(shortfall: Shortfall, case: Case) -> Iterator[Proposal]:
        for block in shortfall.subject.blocks:
            if block.code == code and block.remedy and not block.is_soft:
                yield object_patch(block.remedy, shortfall)

    return make
