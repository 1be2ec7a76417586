-- One row per node with cards and unit that it offers, with who holds how many of them.
-- The profiles of one DRA driver count together, and a node that offers nothing has a row of cards.
with offers as (
    select node, split_part(unit, ' ', 1) as unit, sum(capacity) as capacity,
        sum(allocatable) as allocatable, sum(free) as free
    from node_units
    group by all
),

by_workload as (
    select node, unit, workload, sum(units) as units
    from src_card_holders
    where not is_nominated
    group by all
),

held as (
    select node, unit, sum(units) as named_units,
        list({ 'holder': workload, 'units': units } order by units desc, workload) as held
    from by_workload
    group by node, unit
),

tallied as (
    select
        *,
        coalesce(greatest(capacity, if(is_uncut and len(units) = 1, expected_cards, 0)), greatest(cards, 1)) as expected,
        if(capacity is null, greatest(cards, expected_cards, 1), expected) as total,
        if(is_ready, total - coalesce(allocatable, 0), greatest(total - ceil(coalesce(named_units, 0)), 0)) as offline,
        greatest(if(is_ready and not is_cordoned, allocatable - free, 0) - coalesce(named_units, 0), 0) as unnamed
    from card_nodes
    left join offers using (node)
    left join held using (node, unit)
    where pool is not null
)

select
    node,
    pool,
    coalesce(unit, 'cards') as unit,
    coalesce(held, []) || if(unnamed > 0, [{ 'holder': null, 'units': unnamed }], []) as held,
    case when has_usage then greatest(total - offline - coalesce(named_units, 0) - unnamed, 0) end as free,
    offline::bigint as offline,
    total::bigint as total,
    is_cordoned
from tallied
cross join src_settings
order by pool, node, unit
