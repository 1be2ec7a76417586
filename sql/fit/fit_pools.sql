-- One row per pod request and pool.
with said as (
    select distinct
        pod_request,
        pool,
        node_class,
        nodes,
        coalesce(refusal, replace(phrase, '<resource>', coalesce(resource, ''))) as reason
    from fit_verdicts
    inner join fit_obstacles using (pod_request, node_class, stage)
    left join ref_phrases using (meaning)
    where reason is not null
),

reasons as (
    select pod_request, pool, map_from_entries(list((reason, nodes) order by reason)) as reasons
    from (select pod_request, pool, reason, sum(nodes) as nodes from said group by pod_request, pool, reason)
    group by pod_request, pool
),

-- Of the nodes that nothing else rules out.
shortages as (
    select
        pod_request,
        pool,
        resource,
        min(wanted) as wanted,
        sum(free_together) as free,
        max(greatest(free, 0)) as most
    from fit_verdicts
    inner join fit_room using (pod_request, node_class)
    where stage is null or stage = 5
    group by pod_request, pool, resource
    having max(free) < min(wanted)
),

listed as (
    select pod_request, pool, list(
        { 'resource': resource, 'wanted': wanted, 'free': free, 'most_on_one_node': most }
        order by resource
    ) as shortages
    from shortages
    group by pod_request, pool
),

totals as (
    select pod_request, pool, sum(nodes) as nodes, sum(if(stage is null, nodes, 0)) as passing, sum(copies) as copies
    from fit_verdicts
    group by pod_request, pool
)

select totals.*, coalesce(reasons, map {}) as reasons, coalesce(shortages, []) as shortages
from totals
left join reasons using (pod_request, pool)
left join listed using (pod_request, pool)
order by pod_request, pool
