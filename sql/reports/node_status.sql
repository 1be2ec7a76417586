-- One row per node, as the page draws it.
select
    node,
    pool,
    zone,
    clique as nvlink_domain,
    case
        when not is_ready then 'not-ready'
        when is_cordoned then 'cordoned'
        when bool_or(allocatable < capacity) or (has_accelerator and count(unit) = 0)
            then 'degraded'
        else 'healthy'
    end as health,
    sum(allocatable) as allocatable,
    sum(free) as free
from node_pools
inner join shapes using (shape)
left join node_units using (node, pool)
group by node, pool, zone, clique, is_ready, is_cordoned, has_accelerator
order by pool, node
