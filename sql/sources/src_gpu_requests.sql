-- One row per pod request, with the resource by which it asks for cards, if it has one.
select unnest(from_json($rows, '[{
    "pod_request": "int",
    "wants_cards": "boolean",
    "resource": "varchar",
    "wanted": "hugeint",
    "vendor": "varchar",
    "role": "varchar"
}]'), max_depth := 2)
