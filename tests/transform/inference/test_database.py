"""How the files of `sql/` find each other."""

import json
import re
from pathlib import Path

import duckdb
import pytest

from ghostgpu.snapshot import read_snapshot
from ghostgpu.transform import load_fleet
from ghostgpu.transform.inference import database
from ghostgpu.transform.inference.shapes import node_shapes
from support.builders import all_cases, node, run, saved


def tables_read(tree):
    if isinstance(tree, dict) and tree.get("type") == "BASE_TABLE":
        name = tree.get("table_name") or tree["qualified_name"]["path"][-1]
        return {name}
    children = tree.values() if isinstance(tree, dict) else tree
    return set().union(*map(tables_read, children)) if isinstance(tree, dict | list) else set()


def test_a_relations_inputs_are_those_that_duckdbs_parser_sees():
    inner = database.relations().keys() - database.layer("views").keys()
    for name, select in database.relations().items():
        [[tree]] = duckdb.execute("select json_serialize_sql(?)", [select]).fetchall()
        parsed = tables_read(json.loads(tree)) & inner
        assert set(database.inputs_of(select)) - {name} == parsed - {name}, name


def test_no_common_table_hides_a_relation():
    relations = database.relations()
    inner = relations.keys() - database.layer("views").keys()
    for name, select in relations.items():
        assert inner & set(re.findall(r"^(?:with )?(\w+) as \(", select, re.MULTILINE)) <= {name}


@pytest.fixture
def add_file(monkeypatch):
    def add(folder, select):
        monkeypatch.setitem(database.layer(folder), "new", select)
        database._inner_relations.cache_clear()

    yield add
    database._inner_relations.cache_clear()


def test_text_and_comments_name_no_relation(add_file):
    add_file(
        "findings",
        "-- from pool_facts, \u00e9\u00e9\n"
        "select shape, note('new', 'Taken from nodes; join pool_findings') as finding from shapes",
    )
    assert "Taken from nodes" in run("render", "-", input=[node()]).stderr


def test_a_misspelt_column_of_evidence_is_an_error(add_file):
    select = "select shape, 'new' as source, 1 as rank, 'X' as {} from src_shapes"
    add_file("evidence", select.format("product"))
    assert "x-8gpu" in run("inspect", "-", input=[node()]).stdout
    add_file("evidence", select.format("prodcut"))
    with pytest.raises(duckdb.BinderException, match="prodcut"):
        run("inspect", "-", input=[node()])


def test_a_file_that_is_passed_over_has_nothing_to_say():
    fleet = load_fleet(read_snapshot(saved(Path(), all_cases())), all_nodes=True)
    shapes, _ = node_shapes(fleet.cluster)
    guarded = 0
    for name, select in database.layer("evidence").items():
        if needs := database._NEEDS.search(select):
            guarded += 1
            for [number] in fleet.database._connection.sql(
                f"select shape from ({select})"
            ).fetchall():
                assert re.search(needs[1], " ".join(shapes[number].names)), name
    assert guarded > 5
