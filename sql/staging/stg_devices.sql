-- One row per accelerator device of a shape, with the card that it is, or is part of.
with unpacked as (
    select
        shape,
        driver,
        vendor,
        device,
        is_shared,
        is_tainted,
        attributes['type'] as type,
        coalesce(attributes['profile'], attributes['migProfile']) as profile,
        nullif(nullif(coalesce(attributes['productName'], attributes['model']), ''), 'Unknown')
            as product,
        attributes['pciId'] as pci_id,
        part(attributes['cudaComputeCapability'], '^(\d+\.\d+)') as compute_capability,
        attributes['driverVersion'] as driver_version,
        attributes['partitionProfile'] as partition_mode,
        coalesce(attributes['numaNode'], attributes['numa']) as numa_node,
        attributes['pcieRoot'] as pcie_root,
        attributes['nvlinkDomain'] as nvlink_domain,
        coalesce(
            attributes['pciAddr'], attributes['pciAddress'], attributes['pciBusID'],
            attributes['pcieBusID'], attributes['parentPciAddr']
        ) as address,
        coalesce(attributes['parentPciAddr'], address) as bus,
        coalesce(
            attributes['parentUUID'],
            case when coalesce(type, '') not in ('mig', 'vfio') then attributes['uuid'] end,
            bus,
            attributes['parentDeviceID'],
            case when type = 'mig' then part(device, '^(gpu-\d+)-') end,
            device
        ) as own_card,
        positive(capacity['memory'] >> 20) as memory_mib,
        positive(capacity['shares']) as shares,
        len(counters) > 0 as has_counters,
        [
            try_cast(part(name, '(\d+)$') as int)
            for name in list_concat(map_keys(capacity), counters)
            if regexp_matches(name, '^memory(Slice|-slice-)\d+$')
        ] as memory_slices
    from src_devices
    inner join ref_drivers using (driver)
)

select
    * exclude (own_card, address, bus, memory_slices),
    -- A vfio device is a second view of the card at its address, or at its parent's.
    coalesce(
        case when type = 'vfio' then coalesce(
            min(own_card) filter (type <> 'vfio') over (partition by shape, driver, address),
            min(own_card) filter (type <> 'vfio') over (partition by shape, driver, bus)
        ) end,
        own_card
    ) as card,
    case when profile is not null then coalesce(
        list_min(memory_slices),
        try_cast(part(device, '-mig-\d+g\d+gb.*-(\d+)$') as int),
        try_cast(part(device, '-mig-\d+-(\d+)-\d+$') as int)
    ) end as first_slice,
    case when profile is not null then nullif(len(memory_slices), 0) end as slice_count
from unpacked
