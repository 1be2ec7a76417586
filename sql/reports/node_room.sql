-- One row per node and resource that it offers, in millicores, bytes and units.
-- `unheld` is what its pods leave, which is all that a scheduler looks at. `free` is what reports
-- show: nothing on a node that is out of service, and null without usage.
with held as (
    select node, resource, sum(amount) as held
    from held_by_priority
    where not is_nominated
    group by node, resource
),

offered as (
    select node, entry.key as resource, entry.value as offered
    from (select node, unnest(map_entries(allocatable)) as entry from src_node_resources)
)

select
    node,
    resource,
    coalesce(offered, 0) as offered,
    coalesce(offered, 0) - coalesce(held, 0) as unheld,
    case when has_usage and offered is not null then usable(unheld, is_ready, is_cordoned) end as free
from offered
full join held using (node, resource)
inner join src_nodes using (node)
cross join src_settings
