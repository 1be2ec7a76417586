-- One row per DaemonSet of the GPU stack, with the ask of its template.
select unnest(from_json($rows, '[{
    "namespace": "varchar",
    "name": "varchar",
    "part": "varchar",
    "ask": "int"
}]'), max_depth := 2)
