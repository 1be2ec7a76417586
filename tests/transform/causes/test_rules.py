"""A cause is one function, and the report, the JSON and the manual follow from it."""

import runpy
from pathlib import Path

import pytest

from ghostgpu.transform.causes.rules import RULES
from support.builders import run
from support.incidents import cluster, codes, running, waiting, why
from support.reference import GATES, cause_tables


@pytest.fixture
def made_up_cause():
    runpy.run_path(str(Path(__file__).with_name("made_up_cause.py")))
    yield
    RULES.pop()


def test_a_cause_is_added_in_one_file(made_up_cause):
    items = cluster(running("big", "acme-gpu", 8), waiting(labels={"werewolf": "yes"}))
    assert codes(why(items)) == {"acme-it": ["full-moon", "cards-held"]}
    said = run("why", "-", "--private", input=items).stdout
    assert "  Cause  acme-it is not itself tonight. [full-moon]\n" in said
    assert "Wait a fortnight.\n         kubectl label -n acme-ml pod/acme-it werewolf-\n" in said
    assert "| `full-moon` | It is labelled as a werewolf. | Wait a fortnight. |" in cause_tables()


def test_a_rule_explains_only_what_exists():
    known = {*GATES, *(each.code for each in RULES)}
    assert {name for each in RULES for name in each.explains} <= known
