-- What is unknown or contradictory about a shape's cards.
with judged as (
    select
        shapes.*,
        gfd.has_labels,
        advertised.devices,
        advertised.most,
        concat_ws(
            ', ',
            case when gfd.product is null then 'gpu.product' end,
            case when gfd.count is null and not is_invalid then 'gpu.count' end,
            case when gfd.memory_mib is null and not is_invalid then 'gpu.memory' end,
            case when gfd.compute_capability is null and not is_invalid then 'gpu.compute.*' end
        ) as missing_labels,
        concat_ws(
            ', ',
            case when shapes.product is null then 'product' end,
            case when shapes.memory_mib is null then 'memory' end,
            case when shapes.compute_capability is null then 'compute capability' end
        ) as unknown_facts,
        len(dra_products) > 1 or advertised.products > 1
            or (gfd.product <> shapes.product and mig_source = 'gfd')
            or (shapes.mig_strategy is null and cards > gfd.count and cards = advertised.devices)
            or shapes.shape in (
                select shape from stg_devices group by shape having count(distinct pci_id) > 1
            )
            or shapes.shape in (
                select shape from evidence group by shape having count(distinct vendor) > 1
            ) as has_two_models
    from shapes
    inner join stg_gfd as gfd using (shape)
    left join stg_advertised as advertised using (shape, vendor)
)

select shape, unnest([
    case when vendor = 'nvidia' and missing_labels <> '' and (has_labels or unknown_facts <> '')
    then warning('gfd-incomplete', concat(
        'GFD labels are missing (', missing_labels, ')',
        ', which leaves ' || nullif(unknown_facts, '') || ' unknown',
        '. The twin lacks them too; check gpu-feature-discovery if pods select on them.'
    )) end,
    case when cards_basis = 'at-least' then warning('gpu-count-unknown', concat(
        'Nothing reveals the number of cards; taken at its word, the node has at least ', cards,
        '. Capacity is copied as it is. Pass --gpus-per-node if you know the count.'
    )) end,
    case when cards_source = 'capacity' and cards > 1 and most is not null and not has_labels
    then note('units-taken-for-cards', concat(
        'Only capacity counts the ', cards, ' cards. If the device plugin shares them, the node '
        'has fewer; the twin is the same either way.'
    )) end,
    case when has_two_models then note('mixed-models',
        'The node seems to hold more than one model (or is shared without GFD knowing), and its '
        'labels describe only one. A product selector may get either; check with nvidia-smi -L.'
    ) end,
    case when is_unexplained then note('sharing-unknown', concat(
        'More units are advertised than cards can explain, so they may be replicas or MIG instances '
        'that no label describes. Capacity is copied as it is; see the device plugin''s config.'
    )) end,
    case when mig_strategy is null and sharing = 'none' and devices between 1 and cards - 1
    then note('cards-not-advertised', concat(
        'Capacity offers ', devices, ' of ', cards, ' cards. One may have left the bus, be in MIG '
        'mode with no instance, or be hidden as on WSL2; check the device plugin''s log.'
    )) end
]) as finding
from judged
