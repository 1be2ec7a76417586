-- One row per resource of the fleet that vendors.toml knows, or that has the role `unknown`.
select unnest(from_json($rows, '[{
    "resource": "varchar",
    "vendor": "varchar",
    "role": "varchar",
    "product": "varchar",
    "sharing": "varchar",
    "most": "int",
    "per_card": "int"
}]'), max_depth := 2)
