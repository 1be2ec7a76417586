-- One row per node whose pods the input shows in full.
select unnest(from_json($rows, '[{
    "node": "int"
}]'), max_depth := 2)
