-- One row per allocated node-local device.
select unnest(from_json($rows, '[{
    "node": "int",
    "driver": "varchar",
    "device": "varchar",
    "shares": "bigint"
}]'), max_depth := 2)
