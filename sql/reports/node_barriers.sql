-- One row per node whose free cards an ordinary pod cannot use, with the first reason.
-- Hardly any pod that wants a card wants less than one core or 1 GiB.
with tainted as (
    select node, first(text order by is_health desc, text) as taint, bool_or(is_health) as is_health
    from src_taints
    where not is_marker
    group by node
)

select
    node,
    case
        when is_health then 'unwell: tainted ' || taint
        when taint is not null then 'tainted ' || taint
        when free_cpu < 1 then 'no CPU left'
        when free_memory_bytes < 1 << 30 then 'no memory left'
        when free_pods < 1 then 'no pod slot left'
    end as barrier
from node_leftovers
left join tainted using (node)
where barrier is not null
