"""The pods of a group cannot start together."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.phrases import Phrase
from ghostgpu.snapshot.wording import counted
from ghostgpu.transform.causes.blocks import explained_block
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.reported import (
    by_queue,
)
from ghostgpu.transform.causes.room import MAKE_ROOM
from ghostgpu.transform.causes.rule import ANY_NODE, Explanation, rule


@rule("topology", gate="queue", advice="Free one such domain, or only prefer it.")
def topology(subject: Subject, case: Case) -> Iterator[Explanation]:
    """No one rack, block or NVLink domain has room for all its pods."""
    yield from explained_block(subject, "topology")
    found = [each for each, _ in subject.evidence.refusals if each.meaning == "topology"]
    yield from by_queue(subject, found)
    if case.rivals.get(subject.workload) == [] and (level := subject.pod.topology):
        yield Explanation(f"Its pods must share one {level}, and none has room for them all.")
    if (room := subject.gang) and subject.has_room and not room.fits_within:
        yield Explanation(
            f"Its {counted(room.together, 'pod')} {'would fit, but ' if room.fits else ''}"
            f"must share one {room.level}, and the roomiest has room for {room.most_within}."
        )


def _is_of_gang(phrase: Phrase) -> bool:
    numbers = [int(each) for each in phrase.names if each.isdecimal()]
    if phrase.meaning == "gang-not-ready" and len(numbers) == 2:
        return numbers[0] < numbers[1]
    return phrase.meaning in ("gang-partly", "gang-incomplete")


@rule(
    "gang",
    gate="queue",
    advice="See why the other pods were not created, or lower the minimum.",
    explains=ANY_NODE,
)
def gang_incomplete(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Fewer of its pods exist than must start together."""
    yield from explained_block(subject, "gang")
    yield from by_queue(subject, [p for p, _ in subject.evidence.refusals if _is_of_gang(p)])


@rule("gang", gate="queue", advice="Free more cards, or lower the minimum.", fixes=MAKE_ROOM)
def gang_lacks_room(subject: Subject, case: Case) -> Iterator[Explanation]:
    """Some of its pods would fit, but not all that must start together."""
    if (room := subject.gang) and subject.has_room and not room.fits:
        told = ". Each would fit, but not all at once."
        if room.room < room.together:
            told = f", and there is room for only {room.room}."
        yield Explanation(f"Its {room.together} pods must start together{told}")
