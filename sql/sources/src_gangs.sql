-- One row per kind of gang that has room for some of its pods, and not for all.
select unnest(from_json($rows, '[{
    "gang": "int"
}]'), max_depth := 2)
