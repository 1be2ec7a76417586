-- One row per shape: what inference reads of a node, less the names that set nodes apart.
select unnest(from_json($rows, '[{
    "shape": "int",
    "architecture": "varchar",
    "labels": "map(varchar, varchar)",
    "registered": "map(varchar, struct(slots int, memory_mib int, cores int, model varchar)[])",
    "capacity": "map(varchar, bigint)",
    "allocatable": "map(varchar, bigint)",
    "slice_pools": [{"driver": "varchar", "seen": "bigint", "expected": "bigint"}],
    "unknown_drivers": "map(varchar, bigint)"
}]'), max_depth := 2)
