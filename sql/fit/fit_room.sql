-- One row per pod request, node class and resource that it requests, with the most that one of those nodes has.
-- `promised` is the room that a nominated pod holds there for itself.
with pooled as (
    select
        node_class,
        resource,
        priority,
        max(offered) as offered,
        max(free) as most_free,
        min(free) as least_free,
        max(free + evictable) as most_freeable,
        sum(greatest(free, 0)) as all_free
    from fit_free
    inner join like_nodes using (node)
    group by node_class, resource, priority
)

select
    pod_request,
    node_class,
    resource,
    priority,
    wanted,
    offered,
    if(node_class = nominated_node, wanted, 0) as promised,
    most_free + promised as free,
    least_free + promised as scantest,
    most_freeable + promised as freeable,
    if(promised > 0, greatest(free, 0), all_free) as free_together
from fit_wanted
inner join pooled using (resource, priority)
-- Shares of a card are judged card by card.
anti join (
    select pod_request, node as node_class, unnest(resources) as resource from share_fits inner join ref_sharers using (system)
    where system <> 'kai'
) using (pod_request, node_class, resource)
-- A class can serve such a resource on a node that does not advertise it.
where not (list_contains(dra_resources, resource) and offered = 0)
