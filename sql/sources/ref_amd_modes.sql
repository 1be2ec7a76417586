-- One row per AMD compute partition mode.
select unnest(from_json($rows, '[{
    "mode": "varchar",
    "parts": "int"
}]'), max_depth := 2)
