-- One row per node and reason why it needs attention.
select pool, node, format('{} of {} {} allocatable', allocatable, capacity, unit) as ailment
from node_units
where allocatable < capacity

union all

select pool, node, format('{} {} in capacity (others have {})', capacity, unit,
    max(capacity) over alike)
from node_units
window alike as (partition by pool, unit)
qualify capacity < max(capacity) over alike

union all

select pool, node, 'advertises no accelerator'
from node_pools
inner join shapes using (shape)
where has_accelerator and node not in (select node from node_units)

union all

select pool, node, if(is_ready, 'cordoned', 'NotReady')
from node_pools
where is_cordoned or not is_ready

union all

select pool, node, shortage
from node_pools
inner join short_nodes using (node)

union all

select pool, node, 'tainted ' || text
from node_pools
inner join src_taints using (node)
where is_health and is_ready
