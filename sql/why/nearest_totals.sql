-- One row per pod request that has a node to try, with its nearest nodes.
with nearest as (
    select pod_request, min(distance) as distance, sum(nodes) as count
    from nearest_nodes
    inner join node_classes using (node_class)
    group by pod_request
),

roomy as (
    select pod_request, min(node, 3) as roomy_nodes
    from (select * from nearest_nodes where distance = 0)
    inner join (select * from like_nodes where place <= 3) using (node_class)
    group by pod_request
),

in_use as (
    select pod_request, bool_or(free < offered) as is_in_use
    from candidates
    anti join (select pod_request, node_class from problems where code <> 'cards-held') using (pod_request, node_class)
    group by pod_request
)

select nearest.*, coalesce(roomy_nodes, []) as roomy_nodes, is_in_use is true as is_in_use
from nearest
left join roomy using (pod_request)
left join in_use using (pod_request)
