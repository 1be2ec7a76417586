-- One row per subject and known phrase that was said of it, and one with no meaning for each message.
select unnest(from_json($rows, '[{
    "subject": "int",
    "reason": "varchar",
    "source": "varchar",
    "is_verdict": "boolean",
    "meaning": "varchar",
    "text": "varchar",
    "names": ["varchar"],
    "nodes": "bigint"
}]'), max_depth := 2)
