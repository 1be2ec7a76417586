-- One row per pod of a case, under the names that output uses.
select unnest(from_json($rows, '[{
    "namespace": "varchar",
    "name": "varchar",
    "node": "int",
    "state": "varchar",
    "priority": "bigint",
    "scheduler": "varchar",
    "controller_kind": "varchar",
    "controller": "varchar",
    "requests": "map(varchar, double)",
    "claims": "int",
    "labels": "map(varchar, varchar)",
    "reasons": "map(varchar, bigint)",
    "container_state": "varchar"
}]'), max_depth := 2)
