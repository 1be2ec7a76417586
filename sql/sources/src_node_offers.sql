-- One row per node, with the labels that some pod request names.
select unnest(from_json($rows, '[{
    "node": "int",
    "name": "varchar",
    "labels": "map(varchar, varchar)",
    "domain": "varchar"
}]'), max_depth := 2)
