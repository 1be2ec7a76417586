-- Capacity alone. A unit is taken for a card only where nothing shows that cards are cut.
with instances as (
    select
        shape,
        map_from_entries(list((profile, capacity) order by profile)) as mig_instances
    from stg_resources
    where is_live and role = 'mig' and not is_renamed
    group by shape
)

select
    shape,
    'capacity' as source,
    80 as rank,
    vendor,
    product,
    coalesce(nullif(devices, 0), units + 1) as cards,
    if(devices > 0, 'inferred', 'at-least') as cards_basis,
    true as assumes_whole_cards,
    case when mig_units > 0 then 'mixed' end as mig_strategy,
    case when mig_units > 0 then mig_instances end as mig_instances,
    coalesce(devices, units + 1) as whole_cards,
    concat_ws(
        ', ',
        nullif(units, 0) || ' unit(s)',
        nullif(shared_units, 0) || ' renamed shared unit(s)',
        nullif(mig_units, 0) || ' MIG unit(s)',
        'in node capacity'
    ) as detail
from stg_advertised
left join instances using (shape)
