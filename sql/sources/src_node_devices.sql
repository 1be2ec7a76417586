-- One row per device of any driver. A device that several nodes can use has no node.
select unnest(from_json($rows, '[{
    "node": "int",
    "driver": "varchar",
    "device": "varchar",
    "attributes": "map(varchar, varchar)",
    "capacity": "map(varchar, varchar)",
    "is_allocated": "boolean"
}]'), max_depth := 2)
