"""Runs the files of `sql/`, each only when something needs it."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import duckdb
import msgspec

Provider = Callable[["Database"], object]

# Relations made of every file in a folder, so that a new source of evidence is one new file.
_UNIONS = {"evidence": "evidence", "findings_by_shape": "findings"}
_LAYERS = ("sources", "staging", "inference", "reports", "views")
_REFERENCE = re.compile(r"\b(?:from|join)\s+(\w+)")
_COMMENT = re.compile(r"--.*")
_DEFINITION = re.compile(r"\b(\w+)(?: \([^()]*\))? as \(")

# Snapshots come from strangers, and raw data must not spill to disk.
_SANDBOX = """
    set temp_directory = '';
    set autoinstall_known_extensions = false;
    set autoload_known_extensions = false;
    set python_enable_replacements = false;
    set enable_progress_bar = false;
    set enable_external_access = false;
"""


@cache
def layer(folder: str) -> dict[str, str]:
    return {
        path.name.removesuffix(".sql"): path.read_text(encoding="utf-8")
        for path in sorted((files("ghostgpu.sql") / folder).iterdir(), key=lambda path: path.name)
        if path.name.endswith(".sql")
    }


@cache
def _relations() -> dict[str, str]:
    relations = {name: text for folder in _LAYERS for name, text in layer(folder).items()}
    for name, folder in _UNIONS.items():
        relations[name] = "union all by name".join(f"(\n{text})" for text in layer(folder).values())
    return relations


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute(_SANDBOX)


class Database:
    """A relation in `sources/` takes its rows from the provider of the same name."""

    def __init__(self, providers: Mapping[str, Provider]) -> None:
        self.providers = dict(providers)
        self._built: set[str] = set()
        self._connection = _connect()
        self._connection.execute(_relations()["macros"])

    def build(self, relation: str) -> None:
        if relation in self._built:
            return
        text = _relations()[relation]
        code = _COMMENT.sub("", text)
        for name in sorted(set(_REFERENCE.findall(code)) - set(_DEFINITION.findall(code))):
            if name in _relations():
                self.build(name)
        parameters = {}
        if provider := self.providers.get(relation):
            parameters["rows"] = msgspec.json.encode(provider(self)).decode()
        self._connection.execute(f"create or replace table {relation} as {text}", parameters)
        self._built.add(relation)

    def rows(self, relation: str) -> list[dict[str, Any]]:
        self.build(relation)
        cursor = self._connection.execute(f"select * from {relation}")
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]

    def forget(self, *relations: str) -> None:
        self._built.difference_update(relations)

    def sandbox(self, relations: list[str]) -> duckdb.DuckDBPyConnection:
        """A locked database that holds only these relations."""
        sandbox = _connect()
        for relation in relations:
            self.build(relation)
            sandbox.from_arrow(self._connection.table(relation).to_arrow_table()).create(relation)
        return sandbox.execute("set lock_configuration = true")
