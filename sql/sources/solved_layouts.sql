-- One row per shape in mig_problems, with one list of placements per MIG card.
select unnest(from_json($rows, '[{
    "shape": "int",
    "outcome": "varchar",
    "cards": [[{"profile": "varchar", "start": "int", "size": "int"}]]
}]'), max_depth := 2)
