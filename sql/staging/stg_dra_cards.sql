-- One row per card that a DRA driver shows. `instances` are its static MIG instances.
with cards as (
    select
        shape,
        vendor,
        card,
        min(try_cast(part(device, '(\d+)') as int)) as number,
        min(product) filter (type is distinct from 'vfio') as driver_name,
        min(product) as any_name,
        -- A device with counters reports the largest instance's memory, not the card's.
        positive(coalesce(
            sum(memory_mib) filter (type = 'amdgpu-partition'),
            max(memory_mib) filter (profile is null and not has_counters)
        )) as memory_mib,
        min(compute_capability) as compute_capability,
        min(partition_mode) filter (type = 'amdgpu-partition') as partition_mode,
        min(numa_node) as numa_node,
        min(pcie_root) as pcie_root,
        min(nvlink_domain) as nvlink_domain,
        bool_or(profile is not null and has_counters) as is_dynamic,
        bool_or(is_shared) as is_shared,
        max(shares) as shares,
        coalesce(
            list(
                { 'profile': profile, 'start': first_slice, 'size': slice_count::int }
                order by first_slice, profile
            ) filter (profile is not null and not has_counters),
            []
        ) as instances
    from stg_devices
    group by shape, vendor, card
)

select
    * exclude (driver_name, any_name),
    -- A vfio device goes by its PCI database name, which would look like a second model.
    if(count(driver_name) over (partition by shape) > 0, driver_name, any_name) as product,
    row_number() over (partition by shape order by number, card) - 1 as card_index
from cards
