-- Resources and devices of a shape that are missing, withdrawn or unwell.
with resources as (
    select
        shape,
        bool_or(is_live) as has_live,
        string_agg(resource, ', ' order by resource) filter (not is_live) as stale,
        string_agg(format('{} of {} {}', allocatable, capacity, resource), ', ' order by resource)
            filter (is_live and allocatable < capacity) as short
    from stg_resources
    group by shape
),

tainted as (
    select shape, count(*) as tainted_devices from stg_devices where is_tainted group by shape
),

short_pools as (
    select shape, min(format('{} of {} slices of {}', seen, expected, driver)) as short_pool
    from (select shape, unnest(slice_pools, recursive := true) from src_shapes)
    where seen <> expected
    group by shape
)

select shape, unnest([
    case when unknown_devices is not null and not has_dra and has_live is not true
    then note('unknown-devices', concat(
        'The node offers only devices that ghostgpu does not know. They are copied as they are, ',
        if(has_accelerator, 'and may be its cards under another name.', 'and count as no cards.')
    )) end,
    case when has_accelerator and not has_dra and has_live is not true and unknown_devices is null
    then note('no-capacity',
        'The node has cards but advertises none, so no GPU pod fits. '
        'The device plugin is probably absent or failing; check its log.'
    ) end,
    case when has_live and stale is not null then note('stale-resources', concat(
        'Nothing is allocatable of ', stale, ': probably left over from an earlier configuration. '
        'They are copied but not counted, and can be ignored.'
    )) end,
    case when short is not null then note('allocatable-below-capacity', concat(
        'Only ', short, ' can be allocated: the plugin has marked a device unhealthy. '
        'Look for Xid errors on the node.'
    )) end,
    case when tainted_devices > 0 then note('devices-tainted', concat(
        tainted_devices, ' device(s) carry a taint, so claims avoid them unless they tolerate it. '
        'Check the driver''s health reports.'
    )) end,
    case when short_pool is not null then warning('slice-pool-incomplete', concat(
        'Found ', short_pool, ': the driver was probably republishing. The twin''s pool is as '
        'incomplete, and 1.35 and later will not allocate from it. Take the snapshot again.'
    )) end
]) as finding
from shapes
left join resources using (shape)
left join tainted using (shape)
left join short_pools using (shape)
