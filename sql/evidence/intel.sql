-- Intel's labels. Its plugin multiplies cards by -shared-dev-num.
-- Needs a name like: gpu\.intel\.com/
with labelled as (
    select
        shape,
        labels['gpu.intel.com/product'] as product,
        positive(coalesce(labels['gpu.intel.com/device.count'], list_sum([
            positive(entry.value) for entry in map_entries(labels)
            if entry.key like 'gpu.intel.com/device-id.%.count'
        ])::text)) as cards
    from src_shapes
)

select
    labelled.shape,
    'intel' as source,
    50 as rank,
    'intel' as vendor,
    labelled.product,
    cards,
    'observed' as cards_basis,
    case when units > cards and units % cards = 0 then 'time-slicing' end as sharing,
    case when sharing is not null then units // cards end as replicas,
    'labels gpu.intel.com/*' as detail
from labelled
left join stg_advertised as advertised
    on advertised.shape = labelled.shape and advertised.vendor = 'intel'
where labelled.product is not null or cards is not null
