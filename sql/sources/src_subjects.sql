-- One row per kind of stuck pod, made or not. `pod_request` is null where its spec is not known.
-- `family`, `controller` and `created` are given for the pod of a Deployment that holds cards.
select unnest(from_json($rows, '[{
    "subject": "int",
    "pod_request": "int",
    "is_placed": "boolean",
    "is_rejected": "boolean",
    "node": "int",
    "gang": "int",
    "family": "varchar",
    "controller": "varchar",
    "created": "bigint"
}]'), max_depth := 2)
