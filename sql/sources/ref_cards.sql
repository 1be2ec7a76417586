-- One row per known card, from cards.toml.
select unnest(from_json($rows, '[{
    "position": "int",
    "id": "varchar",
    "products": ["varchar"],
    "memory_mib": ["int"],
    "compute_capability": "varchar",
    "compute_slices": "int",
    "memory_slices": "int",
    "profiles": [{"name": "varchar", "most": "int", "size": "int"}],
    "all_balanced": "map(varchar, int)"
}]'), max_depth := 2)
