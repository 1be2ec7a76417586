-- One row per node and spec that holds room there, or is nominated to. `pods` are their numbers.
select unnest(from_json($rows, '[{
    "node": "int",
    "spec": "int",
    "is_nominated": "boolean",
    "pods": ["int"]
}]'), max_depth := 2)
