-- One row per kind of stuck pod, or of pod that has not been made. Like ones are one subject.
-- `ask` is null where its spec is not known, and `pods` counts those that are still to be made.
-- `queue` is the program that it shows signs of, and it `is_queued` if that one's queues were judged.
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
    "is_queued": "boolean",
    "gang": "int",
    "missing_class": "varchar",
    "scheduler": "varchar",
    "has_scheduler_spoken": "boolean"
}]'), max_depth := 2)
