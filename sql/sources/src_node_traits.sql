-- One row per node that the caller tells from others, with a number that it shares with those like it.
select unnest(from_json($rows, '[{
    "node": "int",
    "trait": "int"
}]'), max_depth := 2)
