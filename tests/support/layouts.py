"""MIG layouts by brute force."""

from functools import cache

from ghostgpu.transform.hardware.tables import cards

MIG_CARDS = [card.id for card in cards().values() if card.profiles]


@cache
def legal_layouts(card_id):
    """Every multiset of profiles that can be placed, found by trying every placement."""
    card = cards()[card_id]
    options = [(p, set(range(s, s + p.size))) for p in card.profiles for s in p.starts]
    found = set()

    def extend(first, chosen, taken):
        found.add(tuple(sorted(profile.name for profile in chosen)))
        for index, (profile, covered) in enumerate(options[first:], first):
            fits = sum(p.compute for p in chosen) + profile.compute <= card.compute_slices
            if fits and not covered & taken and chosen.count(profile) < profile.most:
                extend(index + 1, [*chosen, profile], taken | covered)

    extend(0, [], set())
    return sorted(found)
