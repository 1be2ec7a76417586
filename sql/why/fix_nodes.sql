-- One row per ask and node that at most one kind of problem keeps it off: the roomiest few of each.
-- `copies` would fit there now but for a barrier, and `when_empty` with no other pod on it.
with troubles as (
    select ask, proxy, min(code) as code, min(code) = max(code) as is_single from problems group by ask, proxy
),

-- Where no copy fits, like nodes are all as roomy, so only the first few can be chosen.
tried as materialized (
    select ask, proxy, node, code, unit, units, free as free_cards
    from candidates
    inner join (select ask, proxy, bool_or(wanted > free) as is_short from fit_room group by ask, proxy)
        using (ask, proxy)
    left join troubles using (ask, proxy)
    inner join like_nodes using (proxy)
    where is_single is not false and (place <= 16 or not is_short)
),

room as (
    select ask, node, min(greatest(own.free + promised, 0) // wanted) as copies, min(own.offered // wanted) as when_empty
    from tried
    inner join fit_room using (ask, proxy)
    inner join fit_free as own using (node, resource, priority)
    group by ask, node
),

roomiest as (
    select ask, proxy, node, code, unit, units, copies, when_empty,
        row_number() over (partition by ask, code order by copies desc, free_cards desc, node) as place
    from tried
    inner join room using (ask, node)
    qualify place <= 16
)

select roomiest.*, map_from_entries(list_sort(list((resource, own.free + promised)))) as free
from roomiest
inner join fit_room using (ask, proxy)
inner join fit_free as own using (node, resource, priority)
group by all
order by ask, code, place
