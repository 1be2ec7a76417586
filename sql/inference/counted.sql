-- One row per accelerator shape, with its number of cards and how that is known.
-- --gpus-per-node only ever raises a lower bound.
with bounds as (
    select
        shape,
        exact,
        case when whole_cards = 0 and stock_cards >= least_cards then stock_cards end
            as stock_cards,
        greatest(least_cards, if(mig_strategy is null, 0, whole_cards + coalesce(fewest_cards, 1)))
            as least_cards
    from picked
    left join mig_totals using (shape)
    left join solved_minimums using (shape)
)

select
    shape,
    coalesce(exact.cards, stock_cards, greatest(least_cards, gpus_per_node))::int as cards,
    case
        when exact is not null then exact.basis
        when stock_cards is not null then 'inferred'
        when gpus_per_node >= least_cards then 'given'
        else 'at-least'
    end as cards_basis
from bounds
cross join src_settings
