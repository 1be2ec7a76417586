-- One row per pool. Its shapes agree on the pool's key, so one stands for all.
with members as (
    select
        pool,
        list(node order by node) as members,
        list_sort(list(distinct zone) filter (zone is not null)) as zones,
        list_reverse_sort(map_values(histogram(clique))) as nvlink_domains,
        bool_or(has_device_plugin) as has_device_plugin
    from node_pools
    inner join shapes using (shape)
    group by pool
),

representatives as (
    select pool, shapes.* exclude (has_device_plugin)
    from shapes
    inner join shape_pools using (shape)
    qualify row_number() over (partition by pool order by placements, card_id, shape) = 1
)

select
    pool as name,
    len(members) as nodes,
    vendor,
    product,
    card_id,
    memory_mib,
    compute_capability,
    architecture,
    cards as gpus_per_node,
    cards_basis as gpus_per_node_basis,
    sharing,
    replicas,
    is_renamed as sharing_renamed,
    partition_mode,
    case when mig_strategy is not null then {
        'strategy': mig_strategy,
        'basis': mig_basis,
        'instances': coalesce(mig_instances, map {}),
        'cards': [coalesce(list_histogram(card), map {}) for card in card_profiles],
        'whole_cards': whole_cards,
        'placements': placements,
        'memory_slices': memory_slices
    } end as mig,
    has_device_plugin as device_plugin,
    has_dra as dra,
    coalesce(numa, map {}) as numa,
    coalesce(nvlink_groups, []) as nvlink_groups,
    coalesce(nvlink_domains, []) as nvlink_domains,
    coalesce(zones, []) as zones,
    coalesce(case when not has_accelerator then unknown_devices end, []) as unknown_devices,
    members
from members
inner join representatives using (pool)
order by pool
