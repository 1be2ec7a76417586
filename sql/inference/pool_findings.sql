-- One row per pool and code. Where messages differ, the one true of most nodes stands for all.
with per_node as (
    select pool, node, finding
    from findings_by_shape
    inner join node_pools using (shape)
    where finding is not null

    union all

    select pool, node, note('node-not-ready',
        'The node is NotReady, so nothing on it counts as free. Check its kubelet.'
    )
    from node_pools
    where not is_ready

    union all

    select pool, node, note('health-taint', concat(
        'A taint says that the node is unwell. It is ', min(text), '; see what set it.'
    ))
    from node_pools
    inner join src_taints using (node)
    where is_health and is_ready
    group by pool, node

    union all

    select pool, node, note('fewer-cards', concat(
        'The node has ', shortage, '. One may have left the bus; check with nvidia-smi -L.'
    ))
    from node_pools
    inner join short_nodes using (node)
),

per_message as (
    select pool, finding.code, finding.severity, finding.message, count(*) as nodes
    from per_node
    group by pool, finding.code, finding.severity, finding.message
),

left_out as (
    select count(*) as nodes
    from src_nodes
    where shape not in (select shape from shapes) and shape in (select shape from stg_resources)
)

select code, severity, pool, sum(nodes)::int as nodes, first(message order by nodes desc, message)
    as message
from per_message
group by code, severity, pool

union all by name

select nodes::int as nodes, unnest(note('nodes-left-out',
    'An accelerator resource is left over with no capacity, and nothing else shows a card. '
    'Pass --all-nodes to include these nodes.'
))
from left_out
where nodes > 0
