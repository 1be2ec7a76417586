-- One row per pod request and node that it fits on.
with passing as materialized (
    select pod_request, node_class, copies
    from (select pod_request from src_pod_requests)
    cross join node_classes
    anti join fit_obstacles using (pod_request, node_class)
    left join fit_evenly using (pod_request, node_class)
),

room as (
    select pod_request, node_class, node, copies from passing inner join like_nodes using (node_class) where copies is not null
    union all
    select pod_request, node_class, node, min(greatest(own.free + promised, 0) // wanted)
    from (select pod_request, node_class from passing where copies is null)
    inner join fit_room using (pod_request, node_class)
    inner join (from fit_free inner join like_nodes using (node)) as own using (node_class, resource, priority)
    group by pod_request, node_class, node
)

-- Two copies would need the same host port.
select pod_request, node_class, node, least(room.copies, shares.copies, if(has_ports, 1, null)) as copies
from room
inner join (select pod_request, ports <> [] as has_ports from src_pod_requests) using (pod_request)
left join share_fits as shares using (pod_request, node)
