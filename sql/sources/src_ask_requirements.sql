-- One row per ask and thing that it requires of a node. Term 0 is its nodeSelector.
-- The key of a requirement on the node's name is null.
select unnest(from_json($rows, '[{
    "ask": "int",
    "term": "int",
    "key": "varchar",
    "operator": "varchar",
    "values": ["varchar"]
}]'), max_depth := 2)
