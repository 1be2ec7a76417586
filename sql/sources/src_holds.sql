-- One row per subject and thing that its queue holds it for, as `transform/queues/` works out.
select unnest(from_json($rows, '[{
    "subject": "int",
    "place": "int",
    "program": "varchar",
    "code": "varchar",
    "summary": "varchar",
    "objects": [{"kind": "varchar", "namespace": "varchar", "name": "varchar"}],
    "is_soft": "boolean"
}]'), max_depth := 2)
