-- One row per NVIDIA shape that matches a card in the table.
-- `memory_mib` is null where cards of several sizes match equally well.
select unnest(from_json($rows, '[{
    "shape": "int",
    "card_id": "varchar",
    "compute_capability": "varchar",
    "memory_slices": "int",
    "profiles": [{"name": "varchar", "most": "int", "size": "int"}],
    "all_balanced": "map(varchar, int)",
    "memory_mib": "int"
}]'), max_depth := 2)
