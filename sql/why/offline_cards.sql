-- One row per pool and reason why some of its cards are offered to no pod, the most first.
with health as (
    select node, 1 - sum(allocatable) / nullif(sum(capacity), 0) as lost, sum(capacity) as capacity
    from node_units
    group by node
),

reasons as (
    select
        pool,
        node,
        name,
        case
            when not is_ready then 'the node is NotReady'
            when units is null or (lost = 1 and is_own) then case faults.code
                when 'gpu-stack-failing' then title || ' is failing'
                when 'gpu-stack-absent' then 'the GPU stack is not on the node'
                else 'not advertised by the node'
            end
            else 'unhealthy or missing'
        end as reason,
        case
            when not is_ready or units is null or is_unwell then greatest(cards, due_cards, 1)
            else round(lost * cards) + if(is_uncut and len(units) = 1, greatest(due_cards - capacity, 0), 0)
        end::bigint as cards
    from card_nodes
    left join health using (node)
    left join (select node, code, title, is_own from stack_faults) as faults using (node)
    left join (select distinct node, true as is_unwell from src_taints where is_health) using (node)
)

select pool, reason, sum(cards) as cards, list(name order by node) as nodes
from reasons
where cards > 0
group by pool, reason
order by sum(cards) desc, pool, reason
