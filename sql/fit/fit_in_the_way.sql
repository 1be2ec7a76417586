-- One row per pod request and node where only pods of lower priority are in the way, for the few nodes
-- that have fewest of them. A preemptor may need to evict only some.
with lacking as (
    select pod_request, node_class, sorted_set(resource) as resources, bool_or(meaning = 'port') as lacks_port
    from fit_obstacles
    inner join (select pod_request, node_class from fit_verdicts where is_evictable) using (pod_request, node_class)
    group by pod_request, node_class
),

-- The pods are looked for once for the pod requests that lack the same there.
alike as (
    select *, min(pod_request) over (partition by node_class, resources, own, if(lacks_port, pod_request, null)) as first_request
    from lacking
    inner join (select pod_request, priority as own from src_pod_requests) using (pod_request)
),

lower_pods as (
    select first_request, node_class, node, unnest(pods) as pod
    from (select * from alike where pod_request = first_request)
    inner join like_nodes using (node_class)
    inner join src_holders using (node)
    inner join src_specs using (spec)
    left join (select distinct pod_request, node, spec, true as has_port from fit_port_clashes)
        using (pod_request, node, spec)
    where not is_nominated and priority < own
        and (has_port or list_max([requests[resource] for resource in resources]) > 0)
),

fewest as (
    select first_request, node_class, node, list(pod order by pod) as pods
    from lower_pods
    where pod >= 0
    group by first_request, node_class, node
    qualify row_number() over (partition by first_request, node_class order by count(*), node) <= 3
)

select pod_request, node, pods
from alike
inner join fewest using (first_request, node_class)
qualify row_number() over (partition by pod_request order by len(pods), node) <= 3
order by pod_request, len(pods), node
