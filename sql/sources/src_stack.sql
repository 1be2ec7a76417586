-- One row per pod of the GPU stack. `step` is the order in which the parts wait for one another,
-- and `waits_for` is set where the container in trouble only checks an earlier part.
select unnest(from_json($rows, '[{
    "node": "int",
    "node_name": "varchar",
    "namespace": "varchar",
    "name": "varchar",
    "part": "varchar",
    "step": "int",
    "title": "varchar",
    "trouble": "varchar",
    "container": "varchar",
    "has_restarted": "boolean",
    "waits_for": "varchar"
}]'), max_depth := 2)
