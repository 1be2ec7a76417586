-- One row per node, numbered in the order of its name.
select unnest(from_json($rows, '[{
    "node": "int",
    "shape": "int",
    "is_ready": "boolean",
    "is_cordoned": "boolean",
    "zone": "varchar",
    "clique": "varchar",
    "kubelet_version": "varchar",
    "cpu": "varchar"
}]'), max_depth := 2)
