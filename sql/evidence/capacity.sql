-- Capacity alone. A unit is taken for a card only where nothing shows that cards are cut or
-- shared, and a node could hold that many.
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
    if(are_too_many, 1, coalesce(nullif(devices, 0), nullif(metered_cards, 0), units + 1)) as cards,
    if((devices > 0 and not are_too_many) or metered_cards > 0, 'inferred', 'at-least')
        as cards_basis,
    shared_by as sharing,
    true as assumes_whole_cards,
    case when mig_units > 0 then 'mixed' end as mig_strategy,
    case when mig_units > 0 then mig_instances end as mig_instances,
    coalesce(devices, units + 1) as whole_cards,
    concat_ws(
        ', ',
        nullif(units, 0) || ' unit(s)',
        nullif(shared_units, 0) || ' renamed shared unit(s)',
        nullif(mig_units, 0) || ' MIG unit(s)',
        metered_cards || ' card(s) by a meter',
        'in node capacity'
    ) as detail
from (select *, (devices > most and devices <> 2 * most) is true as are_too_many from stg_advertised)
left join instances using (shape)
