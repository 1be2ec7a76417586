-- One row per ask and pool.
with said as (
    select distinct
        ask,
        pool,
        proxy,
        nodes,
        coalesce(refusal, replace(phrase, '<resource>', coalesce(resource, ''))) as reason
    from fit_verdicts
    inner join fit_obstacles using (ask, proxy, stage)
    left join ref_phrases using (meaning)
    where reason is not null
),

reasons as (
    select ask, pool, map_from_entries(list((reason, nodes) order by reason)) as reasons
    from (select ask, pool, reason, sum(nodes) as nodes from said group by ask, pool, reason)
    group by ask, pool
),

-- Of the nodes that nothing else rules out.
shortages as (
    select
        ask,
        pool,
        resource,
        min(wanted) as wanted,
        sum(free_together) as free,
        max(greatest(free, 0)) as most
    from fit_verdicts
    inner join fit_room using (ask, proxy)
    where stage is null or stage = 5
    group by ask, pool, resource
    having max(free) < min(wanted)
),

listed as (
    select ask, pool, list(
        { 'resource': resource, 'wanted': wanted, 'free': free, 'most_on_one_node': most }
        order by resource
    ) as shortages
    from shortages
    group by ask, pool
),

totals as (
    select ask, pool, sum(nodes) as nodes, sum(if(stage is null, nodes, 0)) as passing, sum(copies) as copies
    from fit_verdicts
    group by ask, pool
)

select totals.*, coalesce(reasons, map {}) as reasons, coalesce(shortages, []) as shortages
from totals
left join reasons using (ask, pool)
left join listed using (ask, pool)
order by ask, pool
