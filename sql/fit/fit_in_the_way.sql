-- One row per ask and node where only pods of lower priority are in the way, for the few nodes
-- that have fewest of them. A preemptor may need to evict only some.
with lacking as (
    select ask, proxy, sorted_set(resource) as resources, bool_or(meaning = 'port') as lacks_port
    from fit_obstacles
    inner join (select ask, proxy from fit_verdicts where is_evictable) using (ask, proxy)
    group by ask, proxy
),

-- The pods are looked for once for the asks that lack the same there.
alike as (
    select *, min(ask) over (partition by proxy, resources, own, if(lacks_port, ask, null)) as first_ask
    from lacking
    inner join (select ask, priority as own from src_asks) using (ask)
),

lower_pods as (
    select first_ask, proxy, node, unnest(pods) as pod
    from (select * from alike where ask = first_ask)
    inner join like_nodes using (proxy)
    inner join src_holders using (node)
    inner join src_specs using (spec)
    left join (select distinct ask, node, spec, true as has_port from fit_port_clashes)
        using (ask, node, spec)
    where not is_nominated and priority < own
        and (has_port or list_max([requests[resource] for resource in resources]) > 0)
),

fewest as (
    select first_ask, proxy, node, list(pod order by pod) as pods
    from lower_pods
    where pod >= 0
    group by first_ask, proxy, node
    qualify row_number() over (partition by first_ask, proxy order by count(*), node) <= 3
)

select ask, node, pods
from alike
inner join fewest using (first_ask, proxy)
qualify row_number() over (partition by ask order by len(pods), node) <= 3
order by ask, len(pods), node
