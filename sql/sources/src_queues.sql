-- One row per queue, flavor and resource, under the names that output uses.
select unnest(from_json($rows, '[{
    "program": "varchar",
    "name": "varchar",
    "parent": "varchar",
    "state": "varchar",
    "flavor": "varchar",
    "resource": "varchar",
    "quota": "double",
    "most": "double",
    "used": "double",
    "borrowed": "double",
    "waiting": "int"
}]'), max_depth := 2)
