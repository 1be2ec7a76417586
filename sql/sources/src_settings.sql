-- One row.
select unnest(from_json($rows, '[{
    "gpus_per_node": "int",
    "all_nodes": "boolean",
    "has_usage": "boolean"
}]'), max_depth := 2)
