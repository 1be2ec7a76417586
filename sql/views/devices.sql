-- One row per DRA device of any driver. `node` is null where several nodes can use it.
select names.name as node, pool, driver, device as name, attributes['type'] as type,
    attributes, capacity, case when has_usage then is_allocated end as is_allocated
from src_node_devices as devices
cross join src_settings
left join node_pools as members on members.node = devices.node
left join src_node_names as names on names.node = devices.node
where devices.node is null or pool is not null
order by pool, devices.node, driver, device
