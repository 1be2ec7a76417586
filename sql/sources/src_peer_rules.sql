-- One row per pod request and rule about other pods, with the running pods that it concerns.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "rule": "int",
    "kind": "varchar",
    "key": "varchar",
    "peers": [{"node": "int", "namespace": "varchar", "name": "varchar"}],
    "selects_itself": "boolean",
    "max_skew": "bigint",
    "min_domains": "bigint",
    "honours_affinity": "boolean",
    "honours_taints": "boolean"
}]'), max_depth := 2)
