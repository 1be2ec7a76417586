-- One row per ask, node and resource that it requests.
-- A nominated pod holds its room against pods of its own priority or lower, but not against itself.
with wanted as (
    select ask, nominated_node, priority, entry.key as resource, entry.value as wanted, dra_resources
    from (select *, unnest(map_entries(requests)) as entry from src_asks)
    where wanted > 0
),

by_priority as (
    select node, resource, priority, is_nominated, sum(amount * len(pods)) as amount
    from src_holders
    inner join spec_requests using (spec)
    where resource in (select resource from wanted)
    group by node, resource, priority, is_nominated
),

held as (
    select
        node,
        resource,
        levels.priority,
        sum(amount) filter (is_nominated and holders.priority >= levels.priority) as promised,
        sum(amount) filter (not is_nominated and holders.priority < levels.priority) as evictable
    from by_priority as holders
    inner join (select distinct resource, priority from wanted) as levels using (resource)
    group by node, resource, levels.priority
)

select
    ask,
    node,
    resource,
    wanted,
    coalesce(offered, 0) as offered,
    coalesce(unheld, 0) - coalesce(promised, 0) + if(node = nominated_node, wanted, 0) as free,
    coalesce(evictable, 0) as evictable
from wanted
cross join src_node_offers
left join node_room using (node, resource)
left join held using (node, resource, priority)
-- Shares of a card are judged card by card.
anti join (
    select ask, node, unnest(resources) as resource from share_fits inner join ref_sharers using (system)
    where system <> 'kai'
) using (ask, node, resource)
-- A class can serve such a resource on a node that does not advertise it.
where not (list_contains(dra_resources, resource) and coalesce(offered, 0) = 0)
