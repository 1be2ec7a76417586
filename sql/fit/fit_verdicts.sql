-- One row per ask and proxy, with the copies that fit on all its nodes.
-- The scheduler stops at the first stage that fails.
with stopped as (
    select
        ask,
        proxy,
        min(stage) as stage,
        list_sort(list_distinct(list(lack))) as lacks,
        bool_or(is_hopeless is true) as is_hopeless,
        bool_and(is_evictable is true) as is_evictable
    from fit_obstacles
    group by ask, proxy
)

select ask, proxy, nodes, pool, stage, lacks, is_hopeless, is_evictable, coalesce(copies, 0) as copies
from (select ask from src_asks)
cross join (select proxy, nodes, pool from proxies inner join node_pools on node = proxy)
left join stopped using (ask, proxy)
left join (select ask, proxy, sum(copies) as copies from fit_copies group by ask, proxy) using (ask, proxy)
