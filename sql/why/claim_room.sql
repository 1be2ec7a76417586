-- One row per pod request and node that has a device for it, with the request that is worst off there.
-- Selectors that were not evaluated are taken to pass, so each count is an upper bound.
with needs as (
    from src_device_needs
),

matching as (
    select
        pod_request,
        need,
        devices.node,
        if(is_shared, wanted, 1) as worth,
        is_tainted and not has_tolerations as is_barred,
        is_held and not (is_shared or is_admin) as is_taken,
        devices.driver
    from needs
    inner join src_claimable_devices as devices on coalesce(needs.driver = devices.driver, true)
    where [
        wish for wish in needs.attributes
        if coalesce(devices.attributes[wish.names[1]], devices.attributes[wish.names[2]]) is distinct from wish.value
    ] = []
),

by_node as (
    select
        pod_request,
        need,
        node,
        min(driver) as driver,
        sum(worth) as expected,
        sum(if(is_barred, 0, worth)) as offered,
        sum(if(is_barred or is_taken, 0, worth)) as free
    from (
        select * from matching where node is not null
        union all by name
        select matching.* exclude (node), src_nodes.node from matching cross join src_nodes
        where matching.node is null
    )
    group by pod_request, need, node
)

select
    pod_request,
    node,
    need,
    needs.resource,
    coalesce(by_node.driver, needs.driver) as driver,
    if(wants_all, greatest(coalesce(expected, 0), 1), wanted) as wanted,
    coalesce(expected, 0) as expected,
    coalesce(offered, 0) as offered,
    coalesce(free, 0) as free
from needs
inner join (select distinct pod_request, node from by_node) using (pod_request)
left join by_node using (pod_request, need, node)
qualify row_number() over (
    partition by pod_request, node order by coalesce(expected, 0) > 0, coalesce(free, 0) - needs.wanted, need
) = 1
