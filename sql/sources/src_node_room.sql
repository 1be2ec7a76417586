-- One row per node: what its pods leave of its CPU, memory and pod slots. Null is unknown.
select unnest(from_json($rows, '[{
    "node": "int",
    "free_cpu": "double",
    "free_memory_bytes": "bigint",
    "free_pods": "bigint"
}]'), max_depth := 2)
