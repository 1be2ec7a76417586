-- One row per kind of stuck pod, or of pod that has not been made. Like ones are one subject.
-- `ask` is null where its spec is not known, and `pods` counts those that are still to be made.
select unnest(from_json($rows, '[{
    "subject": "int",
    "ask": "int",
    "state": "varchar",
    "namespace": "varchar",
    "pods": "bigint",
    "node": "int",
    "node_name": "varchar",
    "nominated_node": "varchar",
    "family": "varchar",
    "controller": "varchar",
    "created": "bigint",
    "form": "varchar",
    "reason": "varchar",
    "trouble": "varchar",
    "is_init": "boolean",
    "is_fresh": "boolean",
    "open_points": ["varchar"],
    "sees_all_nodes": "boolean",
    "is_suspended": "boolean",
    "gates": ["varchar"],
    "queue": "varchar",
    "missing_class": "varchar",
    "scheduler": "varchar",
    "has_scheduler_spoken": "boolean"
}]'), max_depth := 2)
