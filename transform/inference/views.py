"""A user's SQL over the documented views, and nothing beyond them."""

from typing import Any

import duckdb

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.transform.fleet import Fleet
from ghostgpu.transform.inference.database import layer


def query(fleet: Fleet, sql: str, *, real_names: bool = False) -> tuple[list[str], list[list[Any]]]:
    """The column names and rows of one SELECT."""
    views = list(layer("views"))
    advice = f"The views are {', '.join(views)}. `describe nodes` lists the columns of one."
    database = fleet.database
    database.providers["src_findings"] = lambda _: fleet.findings
    database.providers["src_node_names"] = lambda _: [
        {"node": number, "name": name} for number, name in fleet.node_names(real=real_names).items()
    ]
    database.forget("src_node_names", *views)
    # A connection of its own, so that a query can reach neither settings nor internal relations.
    sandbox = database.sandbox(views)
    try:
        statements = sandbox.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise GhostgpuError("query takes exactly one SELECT statement.", advice)
        table = sandbox.sql(sql).to_arrow_table()
        cells = [column.to_pylist(maps_as_pydicts="lossy") for column in table.columns]
    except duckdb.PermissionException as error:
        raise GhostgpuError(
            "a query cannot reach files, the network or extensions.", advice
        ) from error
    except (duckdb.Error, ValueError, OverflowError) as error:
        raise GhostgpuError(f"the query failed: {error}", advice) from error
    return table.column_names, [list(row) for row in zip(*cells, strict=True)]
