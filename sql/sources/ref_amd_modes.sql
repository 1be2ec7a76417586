-- One row per AMD compute partition mode, and per model that departs from it.
select unnest(from_json($rows, '[{
    "mode": "varchar",
    "parts": "int",
    "model": "varchar"
}]'), max_depth := 2)
