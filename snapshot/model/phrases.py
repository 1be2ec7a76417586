"""Reads other programs' messages by the phrases in `phrases.toml`."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

OTHER = "other"
GATED = "SchedulingGated"

_BLANK = re.compile(r"<(\w+)>")
_VERDICT = re.compile(r"0/(\d{1,9}) nodes are available: (.*?)(?:\.+(?: .*)?)?", re.DOTALL)
_COUNTED = re.compile(r"(\d{1,9}) (.*?)(?:, (?=\d)|$)", re.DOTALL)


def counted_phrases(message: str) -> dict[str, int]:
    """Nodes by phrase, from the part before preemption. A refusal of the pod counts for all."""
    if not (verdict := _VERDICT.fullmatch(message)):
        return {message: 0} if message else {}
    nodes, said = verdict.groups()
    counts: Counter[str] = Counter()
    for count, phrase in _COUNTED.findall(said) if said[:1].isdecimal() else [(nodes, said)]:
        counts[phrase] += int(count)
    return dict(sorted(counts.items()))


class Phrase(NamedTuple):
    """`form` is the spelling that it has, and `names` what stands in the blanks of that."""

    meaning: str
    form: str
    names: dict[str, str]

    def renamed(self, rename: Callable[[str, str], str]) -> str:
        return _BLANK.sub(lambda blank: rename(blank[1], self.names[blank[1]]), self.form)


@cache
def spellings(speaker: str) -> dict[str, list[str]]:
    """By meaning."""
    text = (files(__package__) / "phrases.toml").read_text(encoding="utf-8")
    return dict(tomllib.loads(text)[speaker])


@lru_cache(4096)
def scheduler_phrase(text: str) -> Phrase:
    for meaning, forms in spellings("scheduler").items():
        for form in forms:
            pattern = _BLANK.sub(r'(?P<\1>[^\\s"]+(?:\\ [^\\s"]*)?)', re.escape(form))
            if found := re.fullmatch(pattern, text):
                return Phrase(meaning, form, found.groupdict())
    return Phrase(OTHER, OTHER, {})


def meanings(reasons: dict[str, int]) -> set[str]:
    return {scheduler_phrase(text).meaning for text in reasons}


def comparable(reasons: dict[str, int]) -> Counter[str]:
    """Without what differs between releases, or between a cluster and its twin."""
    counts: Counter[str] = Counter()
    for text, count in reasons.items():
        meaning = scheduler_phrase(text).meaning
        counts[text if meaning == "resource" else meaning] += count
    return counts


def spelled(reasons: dict[str, int]) -> str:
    """As the scheduler says it, the commonest first."""
    ranked = sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{count:,} {phrase}" if count else phrase for phrase, count in ranked)
