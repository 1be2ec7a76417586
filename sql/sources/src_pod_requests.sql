-- One row per kind of pod that `fit` is asked about.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "priority": "bigint",
    "requests": "map(varchar, hugeint)",
    "ports": [{"port": "bigint", "protocol": "varchar", "address": "varchar"}],
    "nominated_node": "int",
    "refusal": "varchar",
    "tolerations": [{"key": "varchar", "operator": "varchar", "value": "varchar", "effect": "varchar"}],
    "dra_resources": ["varchar"]
}]'), max_depth := 2)
