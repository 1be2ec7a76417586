-- One row per ask and request for DRA devices. `lack` is `claim` or `class` if that does not exist,
-- and `sight` if the input does not settle it. Unless it `is_exact`, it has more selectors than these.
select unnest(from_json($rows, '[{
    "ask": "int",
    "need": "int",
    "kind": "varchar",
    "claim": "varchar",
    "resource": "varchar",
    "lack": "varchar",
    "class": "varchar",
    "driver": "varchar",
    "attributes": [{"names": ["varchar"], "value": "varchar"}],
    "wanted": "bigint",
    "wants_all": "boolean",
    "is_admin": "boolean",
    "has_tolerations": "boolean",
    "is_exact": "boolean"
}]'), max_depth := 2)
