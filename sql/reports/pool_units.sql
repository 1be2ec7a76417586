-- One row per pool and kind of unit. `nodes_by_free` shows how scattered the free ones are.
select
    pool,
    unit,
    sum(capacity) as capacity,
    sum(allocatable) as allocatable,
    sum(free) as free,
    map_from_entries(list_reverse(map_entries(histogram(free)))) as nodes_by_free,
    sum(stranded) as stranded
from node_units
group by pool, unit
order by pool, unit
