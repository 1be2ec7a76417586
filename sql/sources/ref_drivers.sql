-- One row per DRA driver of accelerators.
select unnest(from_json($rows, '[{
    "driver": "varchar",
    "vendor": "varchar"
}]'), max_depth := 2)
