-- One row per reason that kube-scheduler gives.
select unnest(from_json($rows, '[{
    "meaning": "varchar",
    "phrase": "varchar"
}]'), max_depth := 2)
