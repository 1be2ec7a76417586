-- One row per ask and node that it fits on.
with passing as materialized (
    select ask, proxy, copies
    from (select ask from src_asks)
    cross join proxies
    anti join fit_obstacles using (ask, proxy)
    left join fit_evenly using (ask, proxy)
),

room as (
    select ask, proxy, node, copies from passing inner join like_nodes using (proxy) where copies is not null
    union all
    select ask, proxy, node, min(greatest(own.free + promised, 0) // wanted)
    from (select ask, proxy from passing where copies is null)
    inner join fit_room using (ask, proxy)
    inner join (from fit_free inner join like_nodes using (node)) as own using (proxy, resource, priority)
    group by ask, proxy, node
)

-- Two copies would need the same host port.
select ask, proxy, node, least(room.copies, shares.copies, if(has_ports, 1, null)) as copies
from room
inner join (select ask, ports <> [] as has_ports from src_asks) using (ask)
left join share_fits as shares using (ask, node)
