-- One row per ask and node. The scheduler stops at the first stage that fails.
with stopped as (
    select
        ask,
        node,
        min(stage) as stage,
        list_sort(list_distinct(list(lack))) as lacks,
        bool_or(is_hopeless is true) as is_hopeless,
        bool_and(is_evictable is true) as is_evictable
    from fit_obstacles
    group by ask, node
),

room as (
    select ask, node, min(greatest(free, 0) // wanted) as copies
    from fit_room
    group by ask, node
)

select
    ask,
    node,
    pool,
    domain,
    stage,
    lacks,
    stopped.is_hopeless,
    is_evictable,
    -- Two copies would need the same host port.
    if(stage is null, least(room.copies, shares.copies, if(ports = [], null, 1)), 0) as copies
from room
inner join src_asks using (ask)
inner join src_node_offers using (node)
inner join node_pools using (node)
left join stopped using (ask, node)
left join share_fits as shares using (ask, node)
