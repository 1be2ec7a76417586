"""The cards that HAMi's and Volcano's plugins list on a node, and the shares that pods record."""

import json
import re
from typing import Any, NamedTuple

WHOLE = 100
"""The cores of a card, in per cent."""


class Card(NamedTuple):
    id: str
    slots: int
    memory_mib: int
    cores: int
    model: str
    is_healthy: bool
    is_mig: bool


class Share(NamedTuple):
    card: str
    memory_mib: int
    cores: int


def _number(text: object) -> int:
    return int(str(text)) if re.fullmatch(r"[0-9]{1,7}", str(text)) else 0


def registered_cards(text: str) -> list[Card]:
    """From JSON or from records, once redaction has made sure of their form."""
    if text.startswith("["):
        entries: list[dict[str, Any]] = json.loads(text)
        # A false `health` is left out, so its absence says something only beside a true one.
        has_health = any("health" in each for each in entries)
        return [
            Card(
                str(each.get("id", "")),
                _number(each.get("count")),
                _number(each.get("devmem")),
                cores=_number(each.get("devcore")) or WHOLE,
                model=str(each.get("type", "")),
                is_healthy=each.get("health", not has_health) is True,
                is_mig=each.get("mode") == "mig",
            )
            for each in entries
        ]
    cards = []
    for card, slots, memory, *rest in (each.split(",") for each in text.split(":") if each):
        # Volcano's records have no column for cores.
        cores = _number(rest.pop(0)) if rest[0].isdecimal() else WHOLE
        numbers = _number(slots), _number(memory), cores or WHOLE
        cards.append(Card(card, *numbers, rest[0], "false" not in rest, "mig" in rest))
    return cards


def recorded_shares(text: str) -> list[Share]:
    records = (each.split(",") for each in re.split("[:;]", text))
    return [Share(each[0], _number(each[2]), _number(each[3])) for each in records if len(each) > 3]
