-- AMD's labeller and plugin. A value may sit in a label's key, with a device count as its value.
with keys as (
    select
        shape,
        value,
        unnest(regexp_extract(
            key, '^(beta\.)?amd\.com/gpu\.(product-name|vram|device-id)(?:\.(.+))?$',
            ['beta', 'name', 'in_key']
        ))
    from (select shape, unnest(map_entries(labels), recursive := true) from src_shapes)
    where key like '%amd.com/gpu.%'
),

properties as (
    select
        shape,
        beta,
        name,
        if(in_key = '', value, in_key) as text,
        case when in_key <> '' then positive(value) end as devices
    from keys
    where name <> ''
),

counts as (
    select shape, sum(devices) as devices
    from properties
    group by shape, beta, name
),

labelled as (
    select
        shape,
        min(text) filter (name = 'product-name') as product,
        positive(part(min(text) filter (name = 'vram'), '^(\d{1,4})G$')) * 1024 as memory_mib
    from properties
    group by shape
),

offered as (
    select
        shape,
        coalesce(
            part(resource, '/([a-z]px_nps\d)$'), labels['amd.com/gpu.compute-memory-partition']
        ) as partition_mode,
        resources.capacity as units,
        coalesce(parts, 1) as parts
    from stg_resources as resources
    inner join src_shapes using (shape)
    left join ref_amd_modes on mode = left(coalesce(
        part(resource, '/([a-z]px)_'), labels['amd.com/gpu.compute-memory-partition']
    ), 3)
    where vendor = 'amd' and is_live
),

partitioned as (
    select
        shape,
        sum(divide_up(units, parts)) as cards,
        string_agg(partition_mode, ',' order by partition_mode) filter (parts > 1)
            as partition_mode
    from offered
    group by shape
),

device_counts as (
    select shape, max(devices) as devices from counts group by shape
)

select
    shape,
    'amd' as source,
    50 as rank,
    'amd' as vendor,
    product,
    -- The labeller's vram is a device's, which is a partition's once the card is cut.
    case when partition_mode is null then memory_mib end as memory_mib,
    if(partition_mode is null, coalesce(devices, partitioned.cards), partitioned.cards) as cards,
    if(partition_mode is null and devices is not null, 'observed', 'inferred') as cards_basis,
    partition_mode,
    concat_ws(', ', devices || ' labelled device(s)', 'partition mode ' || partition_mode,
        'amd.com labels and resources') as detail
from labelled
full join partitioned using (shape)
left join device_counts using (shape)
