-- GPU Feature Discovery. gpu.count is every card of one model, or instances under `single`.
with mixed as (
    select
        shape,
        map_from_entries(list((profile, instances::bigint) order by profile)) as instances,
        max(replicas) as replicas,
        min(sharing) as sharing,
        min(product) as product
    from stg_mig_labels
    group by shape
),

judged as (
    select
        gfd.*,
        mixed.instances as mixed_instances,
        mixed.product as mixed_product,
        mixed.sharing as mixed_sharing,
        advertised.devices,
        nullif(greatest(gfd.replicas, mixed.replicas, 1), 1) as most_replicas,
        single_profile is not null or is_invalid as is_single,
        coalesce(mixed.product <> gfd.product, false) as describes_other_card,
        -- More devices than the label counts means a second model. A multiple above eight, or
        -- more than any node holds, is likelier sharing that GFD was not told of.
        coalesce(
            gfd.replicas >= 1
                and advertised.devices between count + 1
                    and if(advertised.devices % count = 0, 8, 16),
            false
        ) as has_uncounted_cards
    from stg_gfd as gfd
    left join mixed using (shape)
    left join stg_advertised as advertised
        on advertised.shape = gfd.shape and advertised.vendor = 'nvidia'
    where has_labels or mixed.shape is not null
)

select
    shape,
    'gfd' as source,
    20 as rank,
    'nvidia' as vendor,
    coalesce(mixed_product, judged.product) as product,
    case when not is_single and not describes_other_card then judged.memory_mib end as memory_mib,
    case when not describes_other_card then judged.compute_capability end as compute_capability,
    case when not is_single then count end as cards,
    if(describes_other_card or has_uncounted_cards, 'at-least', 'observed') as cards_basis,
    case when most_replicas > 1 then coalesce(judged.sharing, mixed_sharing, 'time-slicing') end
        as sharing,
    most_replicas as replicas,
    case
        when is_single then 'single'
        when mixed_instances is not null then 'mixed'
        when judged.replicas = 0
            then if(judged.mig_strategy in ('single', 'mixed'), judged.mig_strategy, 'none')
    end as mig_strategy,
    case
        when single_profile is null then mixed_instances
        when coalesce(count, devices) > 0
            then map { single_profile: coalesce(count, devices)::bigint }
    end as mig_instances,
    case when is_single or judged.replicas = 0 then 0 end as whole_cards,
    concat_ws(
        ' ',
        'gpu.product=' || product_label,
        'gpu.count=' || count,
        'gpu.replicas=' || judged.replicas,
        'mig.strategy=' || judged.mig_strategy
    ) as detail
from judged
