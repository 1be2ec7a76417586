-- One row per ask and node that it fits on or could preempt on, with what is free there.
select
    ask,
    node,
    copies,
    map_from_entries(list((resource, free) order by resource)) as free
from fit_nodes
inner join fit_room using (ask, node)
where stage is null or is_evictable
group by ask, node, copies
order by ask, node
