-- One row per kind of gang. `room` counts its pods that fit, and `most_within` those that fit within
-- one value of the label `level`.
select unnest(from_json($rows, '[{
    "gang": "int",
    "together": "bigint",
    "room": "bigint",
    "fits": "boolean",
    "level": "varchar",
    "most_within": "bigint",
    "fits_within": "boolean"
}]'), max_depth := 2)
