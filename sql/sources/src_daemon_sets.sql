-- One row per DaemonSet of the GPU stack, with the pod request of its template.
select unnest(from_json($rows, '[{
    "daemon_set": "int",
    "part": "varchar",
    "pod_request": "int"
}]'), max_depth := 2)
