-- AMD's labeller and plugin. A value may sit in a label's key, with a device count as its value.
-- Needs a name like: amd\.com/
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
        resource,
        resources.capacity as units,
        coalesce(
            part(resource, '/([a-z]px_nps\d)$'), labels['amd.com/gpu.compute-memory-partition']
        ) as partition_mode
    from stg_resources as resources
    inner join src_shapes using (shape)
    -- HAMi multiplies the resource, and lists the cards itself.
    where vendor = 'amd' and is_live and registered['hami.io/node-amd-register'] is null
),

cut as (
    select offered.*, parts
    from offered
    left join labelled using (shape)
    left join ref_amd_modes
        on mode = left(partition_mode, 3) and (model is null or contains(upper(product), model))
    qualify row_number() over (partition by shape, resource order by model nulls last) = 1
),

plugin as (
    select
        shape,
        sum(divide_up(units, coalesce(parts, 1))) as cards,
        string_agg(partition_mode, ',' order by partition_mode) filter (parts > 1) as modes,
        bool_or(parts is null) as lacks_mode
    from cut
    group by shape
),

judged as (
    select
        *,
        -- The partition label is opt-in. No node holds more than 16 cards, or 64 partitions.
        modes is null and lacks_mode is not false and coalesce(devices, plugin.cards, 0) between 17 and 64
            as is_cut_unsaid,
        if(is_cut_unsaid, 'unknown', modes) as partition_mode
    from labelled
    full join plugin using (shape)
    left join (select shape, max(devices) as devices from counts group by shape) using (shape)
)

select
    shape,
    'amd' as source,
    50 as rank,
    'amd' as vendor,
    product,
    -- The labeller's vram is a device's, which is a partition's once the card is cut.
    case when partition_mode is null then memory_mib end as memory_mib,
    case
        when is_cut_unsaid
            then divide_up(coalesce(devices, cards), (select max(parts) from ref_amd_modes))
        when partition_mode is null then coalesce(devices, case when not lacks_mode then cards end)
        else cards
    end as cards,
    case
        when is_cut_unsaid then 'at-least'
        when partition_mode is null and devices is not null then 'observed'
        else 'inferred'
    end as cards_basis,
    partition_mode,
    concat_ws(
        ', ',
        devices || ' labelled device(s)',
        'partition mode ' || partition_mode,
        'amd.com labels and resources'
    ) as detail
from judged
