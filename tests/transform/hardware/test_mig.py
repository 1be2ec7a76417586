"""The solver against brute force."""

import random
from collections import Counter
from itertools import combinations_with_replacement

import pytest

from ghostgpu.transform.hardware import solver
from ghostgpu.transform.hardware.profiles import read_profile_name
from ghostgpu.transform.hardware.tables import cards
from support.layouts import MIG_CARDS, legal_layouts


def brute_force(card_id, totals, count):
    usable = [layout for layout in legal_layouts(card_id) if not Counter(layout) - totals]
    wanted = sorted(totals.elements())
    return {
        chosen
        for chosen in combinations_with_replacement(usable, count)
        if sum(map(len, chosen)) == len(wanted) and sorted(sum(chosen, ())) == wanted
    }


def solved(card_id, totals, count):
    return solver.solve(solver.geometry_for(card_id, totals, None), totals, count)


def assert_legal(card_id, solution, totals):
    profiles = {profile.name: profile for profile in cards()[card_id].profiles}
    assert Counter(each.profile for card in solution.cards for each in card) == totals
    for card in solution.cards:
        assert tuple(sorted(each.profile for each in card)) in legal_layouts(card_id)
        assert all(each.start in profiles[each.profile].starts for each in card)
        covered = [unit for each in card for unit in range(each.start, each.start + each.size)]
        assert len(covered) == len(set(covered))


@pytest.mark.parametrize("card_id", MIG_CARDS)
def test_the_solver_agrees_with_brute_force(card_id):
    generator = random.Random(card_id)
    for _ in range(12):
        count = generator.randint(1, 3)
        totals = Counter(sum(generator.choices(legal_layouts(card_id), k=count), ()))
        for offered in (count, count - 1):
            expected, solution = (
                brute_force(card_id, totals, offered),
                solved(card_id, totals, offered),
            )
            assert solution.outcome == ["impossible", "unique", "several"][min(len(expected), 2)]
            if expected:
                assert len(solution.cards) == offered
                assert_legal(card_id, solution, totals)


@pytest.mark.parametrize("card_id", MIG_CARDS)
def test_large_nodes_are_solved_within_the_effort(card_id):
    generator = random.Random(card_id)
    layouts = legal_layouts(card_id)
    sizes = {profile.name: profile.size for profile in cards()[card_id].profiles}
    fullness = [sum(map(sizes.get, layout)) ** 6 + 1 for layout in layouts]
    for count in (8, 8, 8, 16):
        totals = Counter(sum(generator.choices(layouts, fullness, k=count), ()))
        assert_legal(card_id, solved(card_id, totals, count), totals)


@pytest.mark.parametrize("card_id", MIG_CARDS)
def test_a_profile_name_reads_as_its_table_says(card_id):
    card = cards()[card_id]
    whole_gb = max(read_profile_name(profile.name).memory_gb for profile in card.profiles)
    for profile in card.profiles:
        read = read_profile_name(profile.name)
        assert read.compute == profile.compute
        assert read.memory_gb == pytest.approx(whole_gb * profile.size / card.memory_slices, abs=1)


def test_the_stock_layout_is_preferred():
    totals = {"1g.10gb": 16, "2g.20gb": 8, "3g.40gb": 8}
    solution = solved("h100-80gb", totals, 8)
    assert solution.outcome == "several"
    assert all(card == solution.cards[0] for card in solution.cards)


def test_giving_up_is_never_called_unique(monkeypatch):
    monkeypatch.setattr(solver, "EFFORT", 1)
    assert solved("h800-80gb", {"1g.10gb": 35}, 5).outcome == "several"
    assert solved("h800-80gb", {"1g.10gb": 34}, 5).outcome == "unsolved"
