-- One row per ask and node where only pods of lower priority are in the way, for the few nodes
-- that have fewest of them. A preemptor may need to evict only some.
with lacking as (
    select ask, node, list(resource) filter (resource is not null) as resources
    from fit_obstacles
    inner join (select ask, node from fit_nodes where is_evictable) using (ask, node)
    group by ask, node
),

lower_pods as (
    select ask, node, unnest(pods) as pod
    from lacking
    inner join (select ask, priority as own from src_asks) using (ask)
    inner join src_holders using (node)
    inner join src_specs using (spec)
    left join (select distinct ask, node, spec, true as has_port from fit_port_clashes)
        using (ask, node, spec)
    where not is_nominated and priority < own
        and (has_port or list_max([requests[resource] for resource in resources]) > 0)
)

select ask, node, list(pod order by pod) as pods
from lower_pods
where pod >= 0
group by ask, node
qualify row_number() over (partition by ask order by count(*), node) <= 3
order by ask, count(*), node
