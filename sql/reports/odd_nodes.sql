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
    select pool, node, format('{} {} (most have {})', trait, value, usual_value) as difference,
        false as needs_attention
    from versions
    inner join usual using (pool, trait)
    where value <> usual_value

    union all

    select pool, node, ailment, true from node_ailments
)

select pool, difference, list(node order by node) as nodes, needs_attention
from differences
group by pool, difference, needs_attention
order by pool, difference
