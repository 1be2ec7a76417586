-- One row per ask and node that at most one kind of problem keeps it off: the roomiest few of each.
-- `copies` would fit there now but for a barrier, and `when_empty` with no other pod on it.
with troubles as (
    select ask, proxy, min(code) as code, min(code) = max(code) as is_single from problems group by ask, proxy
),

-- Of nodes that are all as roomy, only the first few can be chosen.
tried as materialized (
    select ask, proxy, node, code, free as free_cards, copies as even_copies
    from candidates
    left join fit_evenly using (ask, proxy)
    left join troubles using (ask, proxy)
    inner join like_nodes using (proxy)
    where is_single is not false and (place <= 16 or copies is null)
),

uneven as (
    select ask, node, min(greatest(own.free + promised, 0) // wanted) as own_copies
    from (select * from tried where even_copies is null)
    inner join fit_room using (ask, proxy)
    inner join fit_free as own using (node, resource, priority)
    group by ask, node
),

roomiest as (
    select ask, proxy, node, code, coalesce(even_copies, own_copies) as copies,
        row_number() over (partition by ask, code order by copies desc, free_cards desc, node) as place
    from tried
    left join uneven using (ask, node)
    qualify place <= 16
)

select
    roomiest.*,
    unit,
    units,
    min(own.offered // wanted) as when_empty,
    map_from_entries(list_sort(list((resource, own.free + promised)))) as free
from roomiest
inner join (select ask, proxy, unit, units from candidates) using (ask, proxy)
inner join fit_room using (ask, proxy)
inner join fit_free as own using (node, resource, priority)
group by all
order by ask, code, place
