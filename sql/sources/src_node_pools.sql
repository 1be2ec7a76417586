-- One row per Karpenter NodePool, with what was said of its NodeClaims.
select unnest(from_json($rows, '[{
    "name": "varchar",
    "limits": "map(varchar, hugeint)",
    "used": "map(varchar, hugeint)",
    "most_cards": "int",
    "has_cards": "boolean",
    "is_ready": "boolean",
    "claims": ["varchar"],
    "said": [{"meaning": "varchar", "text": "varchar"}]
}]'), max_depth := 2)
