-- One row per pod request and container that wants shares of so many different cards.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "container": "int",
    "system": "varchar",
    "cards": "bigint",
    "memory_mib": "hugeint",
    "percent": "double",
    "cores": "bigint",
    "is_required": "boolean",
    "models": ["varchar"],
    "barred_models": ["varchar"],
    "ids": ["varchar"],
    "barred_ids": ["varchar"]
}]'), max_depth := 2)
