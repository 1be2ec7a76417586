-- One row per pool and code. Where messages differ, the one true of most nodes stands for all.
with per_node as (
    select pool, node, finding
    from findings_by_shape
    inner join node_pools using (shape)
    where finding is not null

    union all

    select pool, node, note('node-not-ready',
        'NotReady in the source. kwok turns every node Ready, so the twin cordons it instead; '
        'uncordon it to see the fleet healthy.'
    )
    from node_pools
    where not is_ready

    union all

    select pool, node, warning('taint-transient',
        'A pressure or network taint is copied, but a node controller lifts it once kwok reports '
        'the node healthy. Cordon the node to keep pods off it.'
    )
    from node_pools
    where regexp_matches(
        array_to_string(taint_keys, ' '), 'node\.kubernetes\.io/(\w+-pressure|network-unavailable)'
    )
),

per_message as (
    select pool, finding.code, finding.severity, finding.message, count(*) as nodes
    from per_node
    group by pool, finding.code, finding.severity, finding.message
),

left_out as (
    select count(*) as nodes
    from src_nodes
    inner join src_shapes using (shape)
    where shape not in (select shape from shapes) and (
        slice_pools <> []
        or regexp_matches(array_to_string(map_keys(capacity), ' '), 'gpu|redacted')
    )
)

select code, severity, pool, sum(nodes)::int as nodes, first(message order by nodes desc, message)
    as message
from per_message
group by code, severity, pool

union all by name

select nodes::int as nodes, unnest(note('nodes-left-out',
    'No known accelerator, but slices or extended resources that may be one. '
    'Pass --all-nodes to include these nodes.'
))
from left_out
where nodes > 0
