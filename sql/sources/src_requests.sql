-- One row per node and extended resource that its pods request.
select unnest(from_json($rows, '[{
    "node": "int",
    "resource": "varchar",
    "requested": "bigint"
}]'), max_depth := 2)
