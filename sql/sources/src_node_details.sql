-- One row per node, with what only `query` shows.
select unnest(from_json($rows, '[{
    "node": "int",
    "cpu": "double",
    "memory_bytes": "bigint",
    "labels": "map(varchar, varchar)",
    "taints": ["varchar"]
}]'), max_depth := 2)
