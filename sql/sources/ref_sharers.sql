-- One row per program that shares out cards. `count` is the resource that counts its shares.
select unnest(from_json($rows, '[{
    "system": "varchar",
    "title": "varchar",
    "count": "varchar",
    "resources": ["varchar"]
}]'), max_depth := 2)
