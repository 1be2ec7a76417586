-- One row per pod request and request for DRA devices of a class that the input shows.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "need": "int",
    "resource": "varchar",
    "driver": "varchar",
    "attributes": [{"names": ["varchar"], "value": "varchar"}],
    "wanted": "bigint",
    "wants_all": "boolean",
    "is_admin": "boolean",
    "has_tolerations": "boolean"
}]'), max_depth := 2)
