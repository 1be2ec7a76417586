-- One row per pool and way in which some of its nodes differ from the rest, or are unwell.
with drivers as (
    select shape, min(driver_version) as version from stg_devices group by shape
),

versions as (
    select pool, node, unnest([
        ('driver', coalesce(
            labels['nvidia.com/cuda.driver-version.full'],
            labels['nvidia.com/cuda.driver.major'] || '.' || labels['nvidia.com/cuda.driver.minor'],
            labels['amd.com/gpu.driver-version'],
            drivers.version
        )),
        ('kubelet', kubelet_version)
    ]::struct(trait varchar, value varchar)[], recursive := true)
    from node_pools
    inner join src_shapes using (shape)
    left join drivers using (shape)
),

usual as (
    select pool, trait, value as usual_value
    from versions
    where value is not null
    group by pool, trait, value
    qualify row_number() over (partition by pool, trait order by count(*) desc, value desc) = 1
),

differences as (
    select pool, node, format('{} {} (most have {})', trait, value, usual_value) as difference
    from versions
    inner join usual using (pool, trait)
    where value <> usual_value

    union all

    select pool, node, format('{} of {} {} allocatable', allocatable, capacity, unit)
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
)

select pool, difference, list(node order by node) as nodes
from differences
group by pool, difference
order by pool, difference
