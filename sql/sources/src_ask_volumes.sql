-- One row per ask and PersistentVolumeClaim.
select unnest(from_json($rows, '[{
    "ask": "int",
    "claim": "varchar",
    "state": "varchar",
    "is_pinned": "boolean",
    "is_provisioning": "boolean"
}]'), max_depth := 2)
