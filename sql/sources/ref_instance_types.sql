-- One row per cloud instance type. `cards` is null for a fraction of one.
select unnest(from_json($rows, '[{
    "instance_type": "varchar",
    "vendor": "varchar",
    "model": "varchar",
    "cards": "int",
    "memory_mib": "int"
}]'), max_depth := 2)
