-- One row per ask, proxy and thing that keeps the pod off it.
-- `stage` is the scheduler's order of filters, `meaning` that of its phrase, and `lack` what would mend it.
with pinned_elsewhere as (
    select ask, proxy, names
    from fit_pins
    cross join proxies
    where not list_contains(names, first_names[1])
)

select
    ask,
    proxy,
    0 as stage,
    if(names = [], 'selector-conflict', 'selector-pin') as meaning
from pinned_elsewhere

union all by name

select ask, proxy, -1 as stage, refusal, true as is_hopeless
from src_asks
cross join proxies
where refusal is not null

union all by name

select ask, proxy, 1 as stage, 'cordon' as meaning, 'uncordoning' as lack
from src_asks
cross join (select proxy from proxies inner join src_nodes on node = proxy where is_cordoned)
where not tolerates(tolerations, 'node.kubernetes.io/unschedulable', '', 'NoSchedule')

union all by name

select
    ask,
    proxy,
    2 as stage,
    'taint' as meaning,
    -- A controller adds this one to every cordoned node.
    if(key = 'node.kubernetes.io/unschedulable', 'uncordoning', 'a toleration for ' || text) as lack,
    key,
    text as taint,
    is_health
from src_asks
cross join (from proxies inner join src_taints on node = proxy)
where not tolerates(tolerations, key, value, effect)

union all by name

select
    ask,
    proxy,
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
    proxy,
    4 as stage,
    'port' as meaning,
    format('a free host port {}/{}', port, protocol) as lack,
    is_evictable
from fit_port_clashes
inner join proxies on node = proxy

union all by name

select
    ask,
    proxy,
    5 as stage,
    if(resource = 'pods', 'pod-slot', 'resource') as meaning,
    if(resource = 'pods', 'a pod slot', 'enough ' || resource) as lack,
    resource,
    wanted > offered as is_hopeless,
    wanted <= freeable as is_evictable
from fit_room
where wanted > free

union all by name

select ask, proxy, 8 as stage, 'share' as meaning, refusal, 'a share of a card' as lack, is_hopeless
from share_fits
inner join proxies on node = proxy
where copies = 0
