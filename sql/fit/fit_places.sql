-- One row per pod request and node that it fits on or could preempt on, with what is free there.
with room as (
    select pod_request, node, map_from_entries(list_sort(list((resource, own.free + promised)))) as free
    from (select pod_request, node_class from fit_verdicts where stage is null or is_evictable)
    inner join fit_room using (pod_request, node_class)
    inner join (from fit_free inner join like_nodes using (node)) as own using (node_class, resource, priority)
    group by pod_request, node
)

select pod_request, node, coalesce(copies, 0) as copies, free
from room
left join fit_copies using (pod_request, node)
order by pod_request, node
