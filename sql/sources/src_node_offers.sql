-- One row per node, with the labels and resources that some ask names.
select unnest(from_json($rows, '[{
    "node": "int",
    "name": "varchar",
    "labels": "map(varchar, varchar)",
    "allocatable": "map(varchar, hugeint)",
    "domain": "varchar"
}]'), max_depth := 2)
