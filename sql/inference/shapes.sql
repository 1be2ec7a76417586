-- One row per shape that is rendered, with everything that defines its pool.
with groupings as (
    select
        shape,
        histogram(numa_node)::map(varchar, int) as numa,
        list_sort(map_values(histogram(pcie_root)))::int[] as pcie_groups,
        list_sort(map_values(histogram(nvlink_domain)))::int[] as nvlink_groups,
        list_sort(list_distinct(list(product))) as dra_products
    from stg_dra_cards
    group by shape
),

unknown as (
    select shape, list(unit order by unit) as names from stg_unknown_devices group by shape
),

joined as (
    select
        src_shapes.shape,
        architecture,
        picked.shape is not null as has_accelerator,
        picked.* exclude (shape, memory_mib, compute_capability, exact, least_cards),
        if(
            may_scale_memory and abs(picked.memory_mib / models.memory_mib - 1) > 0.08,
            models.memory_mib,
            coalesce(picked.memory_mib, models.memory_mib)
        ) as memory_mib,
        exact.source as cards_source,
        unknown.names as unknown_devices,
        coalesce(picked.compute_capability, models.compute_capability) as compute_capability,
        models.card_id,
        nullif(models.memory_slices, 0) as memory_slices,
        counted.* exclude (shape),
        groupings.* exclude (shape),
        groupings.shape is not null as has_dra,
        advertised.shape is not null as has_device_plugin,
        coalesce(units + shared_units, 0) as units,
        coalesce(
            advertised.is_renamed, gfd.replicas > 1 and gfd.product_label not like '%-SHARED', false
        ) as is_renamed,
        -- Units that no source accounts for are replicas or MIG instances; only a card
        -- without MIG settles which.
        picked.sharing is null and partition_mode is null and coalesce(
            advertised.is_renamed or (picked.mig_strategy is null and units > cards), false
        ) as is_unexplained
    from src_shapes
    cross join src_settings
    inner join stg_gfd as gfd using (shape)
    left join picked using (shape)
    left join card_models as models using (shape)
    left join counted using (shape)
    left join groupings using (shape)
    left join unknown using (shape)
    left join stg_advertised as advertised
        on (advertised.shape, advertised.vendor) = (picked.shape, picked.vendor)
    where picked.shape is not null or unknown.shape is not null or all_nodes
)

select
    joined.* exclude (sharing, replicas, cards, cards_basis, mig_instances, whole_cards),
    coalesce(cards, 0) as cards,
    coalesce(cards_basis, 'observed') as cards_basis,
    case when not is_unexplained then coalesce(sharing, 'none') end as sharing,
    case
        when not is_unexplained then if(joined.sharing is null, 1, replicas)
        when memory_slices is null and cards_basis <> 'at-least' and mig_strategy is null
            and units % cards = 0 then units // cards
    end::bigint as replicas,
    totals.instances as mig_instances,
    case when mig_strategy is not null then least(whole_cards, cards) end as whole_cards,
    totals.stock_cards = cards as is_stock_layout,
    layouts.outcome as mig_outcome,
    layouts.basis as mig_basis,
    layouts.placements,
    layouts.card_profiles
from joined
left join mig_totals as totals using (shape)
left join mig_layouts as layouts using (shape)
