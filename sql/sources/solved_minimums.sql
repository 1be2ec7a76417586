-- One row per shape with MIG instances: the fewest cards that could hold them.
select unnest(from_json($rows, '[{
    "shape": "int",
    "fewest_cards": "int"
}]'), max_depth := 2)
