-- One row per ask and node that it fits on or could preempt on, with what is free there.
with room as (
    select ask, node, map_from_entries(list_sort(list((resource, own.free + promised)))) as free
    from (select ask, proxy from fit_verdicts where stage is null or is_evictable)
    inner join fit_room using (ask, proxy)
    inner join (from fit_free inner join like_nodes using (node)) as own using (proxy, resource, priority)
    group by ask, node
)

select ask, node, coalesce(copies, 0) as copies, free
from room
left join fit_copies using (ask, node)
order by ask, node
