-- One row per subject and limit of a ResourceQuota that a new pod of it would be charged to.
select unnest(from_json($rows, '[{
    "subject": "int",
    "quota": "varchar",
    "key": "varchar",
    "resource": "varchar",
    "wanted": "hugeint",
    "hard": "hugeint",
    "used": "hugeint",
    "pending": ["varchar"]
}]'), max_depth := 2)
