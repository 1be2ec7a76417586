-- One row per ask and pool.
with counted_reasons as (
    select
        ask,
        pool,
        coalesce(refusal, replace(phrase, '<resource>', coalesce(resource, ''))) as reason,
        count(distinct node) as nodes
    from fit_nodes
    inner join fit_obstacles using (ask, node, stage)
    left join ref_phrases using (meaning)
    where reason is not null
    group by ask, pool, reason
),

reasons as (
    select ask, pool, map_from_entries(list((reason, nodes) order by reason)) as reasons
    from counted_reasons
    group by ask, pool
),

-- Of the nodes that nothing else rules out.
shortages as (
    select
        ask,
        pool,
        resource,
        min(wanted) as wanted,
        sum(greatest(free, 0)) as free,
        max(greatest(free, 0)) as most
    from fit_nodes
    inner join fit_room using (ask, node)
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
    select ask, pool, count(*) as nodes, count(*) filter (stage is null) as passing, sum(copies) as copies
    from fit_nodes
    group by ask, pool
)

select totals.*, coalesce(reasons, map {}) as reasons, coalesce(shortages, []) as shortages
from totals
left join reasons using (ask, pool)
left join listed using (ask, pool)
order by ask, pool
