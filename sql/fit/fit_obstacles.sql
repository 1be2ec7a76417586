-- One row per pod request, node class and thing that keeps the pod off it.
-- `stage` is the scheduler's order of filters, `meaning` that of its phrase, and `lack` what would mend it:
-- a code, and then the names that go with it.
with pinned_elsewhere as (
    select pod_request, node_class, names
    from fit_pins
    cross join node_classes
    where not list_contains(names, first_names[1])
)

select
    pod_request,
    node_class,
    0 as stage,
    if(names = [], 'selector-conflict', 'selector-pin') as meaning
from pinned_elsewhere

union all by name

select pod_request, node_class, -1 as stage, refusal, true as is_hopeless
from src_pod_requests
cross join node_classes
where refusal is not null

union all by name

select pod_request, node_class, 1 as stage, 'cordon' as meaning, ['cordon'] as lack
from src_pod_requests
cross join (select node_class from node_classes inner join src_nodes on node = node_class where is_cordoned)
where not tolerates(tolerations, 'node.kubernetes.io/unschedulable', '', 'NoSchedule')

union all by name

select
    pod_request,
    node_class,
    2 as stage,
    'taint' as meaning,
    -- A controller adds this one to every cordoned node.
    if(key = 'node.kubernetes.io/unschedulable', ['cordon'], ['taint', text]) as lack,
    key,
    is_health
from src_pod_requests
cross join (from node_classes inner join src_taints on node = node_class)
where not tolerates(tolerations, key, value, effect)

union all by name

select
    pod_request,
    node_class,
    case meaning when 'selector' then 3 when 'volume-zone' then 7 else 6 end as stage,
    meaning,
    case
        when meaning <> 'selector' then ['volume']
        when operator = 'Never' then ['empty-term']
        when key is null or key = 'kubernetes.io/hostname' then ['name']
        else [operator, key] || if(operator in ('In', 'Gt', 'Lt'), "values", [])
    end as lack,
    key,
    is_absent,
    is_fixed as is_hopeless
from fit_unmet

union all by name

select
    pod_request,
    node_class,
    4 as stage,
    'port' as meaning,
    ['port', port || '/' || protocol] as lack,
    is_evictable
from fit_port_clashes
inner join node_classes on node = node_class

union all by name

select
    pod_request,
    node_class,
    5 as stage,
    if(resource = 'pods', 'pod-slot', 'resource') as meaning,
    if(resource = 'pods', ['pod-slot'], ['resource', resource]) as lack,
    resource,
    wanted > offered as is_hopeless,
    wanted <= freeable as is_evictable
from fit_room
where wanted > free

union all by name

select pod_request, node_class, 8 as stage, 'share' as meaning, refusal, ['share'] as lack, is_hopeless
from share_fits
inner join node_classes on node = node_class
where copies = 0
