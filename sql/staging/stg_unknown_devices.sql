-- One row per shape and resource or DRA driver that no table knows. Any may be an accelerator.
select shape, resource as unit, capacity[resource] as capacity,
    coalesce(allocatable[resource], 0) as allocatable
from src_shapes
inner join ref_resources on role = 'unknown' and src_shapes.capacity[resource] > 0
union all
select shape, key, value, value
from (select shape, unnest(map_entries(unknown_drivers), recursive := true) from src_shapes)
