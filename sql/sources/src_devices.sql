-- One row per accelerator device of a shape. Attribute names have lost their domain.
select unnest(from_json($rows, '[{
    "shape": "int",
    "driver": "varchar",
    "device": "varchar",
    "attributes": "map(varchar, varchar)",
    "capacity": "map(varchar, bigint)",
    "counters": ["varchar"],
    "is_shared": "boolean",
    "is_tainted": "boolean"
}]'), max_depth := 2)
