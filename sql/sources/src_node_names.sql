-- One row per node, with the name that output uses for it.
select unnest(from_json($rows, '[{
    "node": "int",
    "name": "varchar"
}]'), max_depth := 2)
