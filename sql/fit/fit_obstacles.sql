-- One row per ask, node and thing that keeps the pod off it.
-- `stage` is the scheduler's order of filters, `meaning` that of its phrase, and `lack` what would mend it.
with pinned_elsewhere as (
    select ask, node, names
    from fit_pins
    cross join src_node_offers
    where not list_contains(names, name)
)

select
    ask,
    node,
    0 as stage,
    if(names = [], 'selector-conflict', 'selector-pin') as meaning
from pinned_elsewhere

union all by name

select ask, node, -1 as stage, refusal, true as is_hopeless
from src_asks
cross join src_nodes
where refusal is not null

union all by name

select ask, node, 1 as stage, 'cordon' as meaning, 'uncordoning' as lack
from src_asks
cross join (select node from src_nodes where is_cordoned)
where not tolerates(tolerations, 'node.kubernetes.io/unschedulable', '', 'NoSchedule')

union all by name

select
    ask,
    node,
    2 as stage,
    'taint' as meaning,
    -- A controller adds this one to every cordoned node.
    if(key = 'node.kubernetes.io/unschedulable', 'uncordoning', 'a toleration for ' || text) as lack,
    key,
    text as taint,
    is_health
from src_asks
cross join src_taints
where not tolerates(tolerations, key, value, effect)

union all by name

select
    ask,
    node,
    case meaning when 'selector' then 3 when 'volume-zone' then 7 else 6 end as stage,
    meaning,
    case
        when meaning <> 'selector' then 'access to its volume'
        when operator = 'Never' then 'a term of node affinity that is not empty'
        when key is null or key = 'kubernetes.io/hostname' then 'a name that the pod asks for'
        when operator = 'In' then format('the label {}={}', key, array_to_string("values", ' or '))
        when operator = 'Exists' then 'the label ' || key
        when operator in ('Gt', 'Lt')
            then format('a label {} {} {}', key, if(operator = 'Gt', '>', '<'), "values"[1])
        else 'the removal of its label ' || key
    end as lack,
    key,
    is_absent,
    is_fixed as is_hopeless
from fit_unmet

union all by name

select
    ask,
    node,
    4 as stage,
    'port' as meaning,
    format('a free host port {}/{}', port, protocol) as lack,
    is_evictable
from fit_port_clashes

union all by name

select
    ask,
    node,
    5 as stage,
    if(resource = 'pods', 'pod-slot', 'resource') as meaning,
    if(resource = 'pods', 'a pod slot', 'enough ' || resource) as lack,
    resource,
    wanted > offered as is_hopeless,
    wanted <= free + evictable as is_evictable
from fit_room
where wanted > free

union all by name

select ask, node, 8 as stage, 'share' as meaning, refusal, 'a share of a card' as lack, is_hopeless
from share_fits
where copies = 0
