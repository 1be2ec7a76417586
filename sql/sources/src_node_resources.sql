-- One row per node. Amounts are millicores, bytes and units.
select unnest(from_json($rows, '[{
    "node": "int",
    "allocatable": "map(varchar, hugeint)"
}]'), max_depth := 2)
