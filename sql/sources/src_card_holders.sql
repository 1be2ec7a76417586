-- One row per pod and unit that it holds, or is nominated to: a resource or a DRA driver.
select unnest(from_json($rows, '[{
    "node": "int",
    "unit": "varchar",
    "units": "double",
    "namespace": "varchar",
    "name": "varchar",
    "workload": {"kind": "varchar", "namespace": "varchar", "name": "varchar"},
    "family": "varchar",
    "controller": "varchar",
    "created": "bigint",
    "is_leaving": "boolean",
    "is_nominated": "boolean"
}]'), max_depth := 2)
