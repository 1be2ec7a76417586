-- One row per node, as the page draws it.
select
    node,
    pool,
    zone,
    clique as nvlink_domain,
    case
        when not is_ready then 'not-ready'
        when is_cordoned then 'cordoned'
        when node in (select node from node_ailments) then 'degraded'
        else 'healthy'
    end as health,
    sum(allocatable) as allocatable,
    sum(free) as free,
    sum(stranded) as stranded
from node_pools
left join node_units using (node, pool)
group by node, pool, zone, clique, is_ready, is_cordoned
order by pool, node
