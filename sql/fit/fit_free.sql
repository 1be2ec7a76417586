-- One row per node, resource and priority at which some pod request requests that.
-- A nominated pod holds its room against pods of its own priority or lower.
with levels as (
    select distinct resource, priority from fit_wanted
),

held as (
    select
        node,
        resource,
        levels.priority,
        sum(amount) filter (is_nominated and holders.priority >= levels.priority) as promised,
        sum(amount) filter (not is_nominated and holders.priority < levels.priority) as evictable
    from held_by_priority as holders
    inner join levels using (resource)
    group by node, resource, levels.priority
)

select
    node,
    resource,
    priority,
    coalesce(offered, 0) as offered,
    coalesce(unheld, 0) - coalesce(promised, 0) as free,
    coalesce(evictable, 0) as evictable
from levels
cross join (select node from src_nodes)
left join node_room using (node, resource)
left join held using (node, resource, priority)
