-- One row per distinct pod. Amounts are millicores, bytes and units, and `pods` is one of them.
select unnest(from_json($rows, '[{
    "spec": "int",
    "priority": "bigint",
    "requests": "map(varchar, hugeint)",
    "ports": [{"port": "bigint", "protocol": "varchar", "address": "varchar"}]
}]'), max_depth := 2)
