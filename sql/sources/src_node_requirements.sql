-- One row per pod request and thing that it requires of a node. Need 0 is its nodeSelector, 1 its node
-- affinity, and the rest come from its volumes. One term of each need must be met.
-- The key of a requirement on the node's name is null. One that `is_fixed` describes hardware.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "need": "int",
    "meaning": "varchar",
    "term": "int",
    "key": "varchar",
    "operator": "varchar",
    "values": ["varchar"],
    "is_fixed": "boolean"
}]'), max_depth := 2)
