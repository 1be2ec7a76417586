-- One row per finding, those about the file included.
select unnest(from_json($rows, '[{
    "code": "varchar",
    "severity": "varchar",
    "pool": "varchar",
    "nodes": "int",
    "message": "varchar"
}]'), max_depth := 2)
