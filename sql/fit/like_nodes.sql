-- One row per node. Nodes on which every pod request meets the same obstacles are judged once, as the first
-- of them, their `node_class`. They have as many cards free, but may differ in the rest of their room.
-- Whatever a relation reads of a node class must be a trait here, or in `src_node_traits`.
with fields as (
    select node, entry.key, entry.value from (select node, unnest(map_entries(labels)) as entry from src_node_offers)
    union all
    select node, null, name from src_node_offers
),

-- A value that no requirement names or compares is as good as any other.
told as (
    select node, fields.key, case when named.value is not null or is_compared then fields.value end as value
    from fields
    left join (select distinct key, unnest("values") as value from src_node_requirements) as named
        on named.key is not distinct from fields.key and named.value = fields.value
    left join (select distinct key, true as is_compared from src_node_requirements where operator in ('Gt', 'Lt'))
        as compared on compared.key is not distinct from fields.key
),

room as (
    select
        node,
        resource,
        priority,
        case when resource like '%/%' then [min(offered), min(free)] end as cards,
        count(*) filter (wanted > free) as short_for,
        count(*) filter (wanted > free + evictable) as full_for,
        count(*) filter (wanted > offered) as small_for
    from fit_free
    inner join (select distinct resource, priority, wanted from fit_wanted) using (resource, priority)
    group by node, resource, priority
),

traits (node, trait) as (
    select node, ('state', shape, is_ready, is_cordoned)::varchar from src_nodes
    union all
    select node, ('taint', key, value, effect)::varchar from src_taints
    union all
    select node, ('label', key, value)::varchar from told
    union all
    select node, ('room', resource, priority, cards, short_for, full_for, small_for)::varchar from room
    union all
    select nominated_node, ('nominated', nominated_node)::varchar from src_pod_requests
    union all
    select distinct node, ('port', pod_request, port, protocol, is_evictable)::varchar from fit_port_clashes
    union all
    select node, ('share', pod_request, system, refusal, is_hopeless, node_cards)::varchar from share_fits
    union all
    select node, ('given', trait)::varchar from src_node_traits
)

select node, name, min(node) over alike as node_class, row_number() over (alike order by node) as place
from (select node, list_sort(list(trait)) as all_traits from traits group by node)
inner join src_node_offers using (node)
window alike as (partition by all_traits)
