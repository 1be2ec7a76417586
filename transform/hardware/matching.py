"""Which row of the card table a product name means."""

import re
from collections.abc import Iterable

from ghostgpu.transform.hardware.profiles import read_profile_name
from ghostgpu.transform.hardware.tables import Card, cards

_MEMORY_TOLERANCE = 0.08


def slug(product: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", product.lower()).strip("-").removeprefix("nvidia-")


def listed_spelling(card: Card, product: str) -> str | None:
    """The card's product name that differs from this one only in case and punctuation."""
    return next((listed for listed in card.products if slug(listed) == slug(product)), None)


def is_nickname(card: Card, product: str) -> bool:
    return slug(product) in (card.id, card.model)


def matching_cards(
    product: str, memory_mib: int | None = None, profiles: Iterable[str] = ()
) -> list[Card]:
    """The cards that fit best, those that list the product first.

    A model's name must be a whole word (H20 is not H200), and memory and profiles must agree.
    """
    name = slug(product)
    parents = {read.parent if (read := read_profile_name(each)) else each for each in profiles}
    ranked: dict[tuple[bool, bool, bool], list[Card]] = {}
    for card in cards().values():
        is_listed = listed_spelling(card, product) is not None
        lacks_a_profile = not parents <= {profile.name for profile in card.profiles}
        has_other_memory = bool(memory_mib and card.memory_gap(memory_mib) > _MEMORY_TOLERANCE)
        is_plausible = f"-{card.model}-" in f"-{name}-" and not lacks_a_profile
        if is_listed or (is_plausible and not has_other_memory):
            is_vague = name == card.model or not (is_listed or f"-{card.size_gb}gb" in name)
            ranked.setdefault((lacks_a_profile, has_other_memory, is_vague), []).append(card)
    best = ranked[min(ranked)] if ranked else []
    return sorted(best, key=lambda card: listed_spelling(card, product) is None)
