-- One row per pod of the GPU stack. `step` is the order in which the parts wait for one another.
-- It `is_waiting` where the container in trouble only checks an earlier part.
select unnest(from_json($rows, '[{
    "pod": "int",
    "node": "int",
    "name": "varchar",
    "part": "varchar",
    "step": "int",
    "is_troubled": "boolean",
    "is_waiting": "boolean"
}]'), max_depth := 2)
