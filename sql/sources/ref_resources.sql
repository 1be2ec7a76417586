-- One row per pattern of accelerator resource names, from vendors.toml.
select unnest(from_json($rows, '[{
    "pattern": "varchar",
    "vendor": "varchar",
    "role": "varchar",
    "product": "varchar"
}]'), max_depth := 2)
