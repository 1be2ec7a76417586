-- One row per DRA device. One that several nodes can use has no node.
select unnest(from_json($rows, '[{
    "node": "int",
    "driver": "varchar",
    "attributes": "map(varchar, varchar)",
    "is_shared": "boolean",
    "is_held": "boolean",
    "is_tainted": "boolean"
}]'), max_depth := 2)
