-- One row per shape and vendor with live device-plugin resources.
-- `devices` undoes the sharing that GFD describes; they are cards, or instances under `single`.
with totals as (
    select
        shape,
        vendor,
        min(product) as product,
        count(distinct product) as products,
        coalesce(
            sum(capacity) filter (role = 'unit'), sum(capacity) filter (role = 'synonym'), 0
        ) as units,
        coalesce(sum(capacity) filter (role = 'shared'), 0) as shared_units,
        coalesce(sum(capacity) filter (role = 'mig'), 0) as mig_units,
        bool_or(is_renamed) as is_renamed,
        min(most) as most,
        min(sharing) as shared_by,
        max(capacity // per_card) as metered_cards
    from stg_resources
    where is_live
    group by shape, vendor
)

select
    totals.*,
    case
        when shared_units = 0 then divide_up(units, greatest(gfd.replicas, 1))
        when gfd.replicas > 1 then units + divide_up(shared_units, gfd.replicas)
    end as devices
from totals
inner join stg_gfd as gfd using (shape)
