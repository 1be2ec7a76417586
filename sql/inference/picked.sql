-- One row per accelerator shape: for each fact, what the best-ranked source of it says.
-- Where a node has two vendors' cards, the best-ranked vendor speaks for it.
with ranked as (
    select
        *,
        row_number() over (partition by shape order by rank, vendor, source, detail) as place,
        first(vendor ignore nulls) over whole_shape as main_vendor,
        count(coalesce(mig_strategy, partition_mode)) over whole_shape > 0 as is_cut
    from evidence
    window whole_shape as (
        partition by shape order by rank, vendor
        rows between unbounded preceding and unbounded following
    )
),

usable as (
    select
        * replace (
            case when not (is_cut and assumes_whole_cards is true) then positive(cards) end
                as cards
        )
    from ranked
    where vendor is null or vendor = main_vendor
),

bounded as (
    select
        *,
        coalesce(max(cards) filter (cards_basis = 'at-least') over (partition by shape), 1)
            as least_cards
    from usable
)

select
    shape,
    main_vendor as vendor,
    least_cards,
    arg_min(product, place) as product,
    arg_min(memory_mib, place) as memory_mib,
    arg_min(may_scale_memory is true, place) filter (memory_mib is not null) as may_scale_memory,
    arg_min(compute_capability, place) as compute_capability,
    arg_min({ 'cards': cards, 'basis': cards_basis, 'source': source }, place)
        filter (cards_basis <> 'at-least' and cards >= least_cards) as exact,
    arg_min(sharing, place) as sharing,
    arg_min(replicas, place) as replicas,
    -- GFD says `none` of a node whose instances another vendor's plugin offers, as on GKE.
    arg_min(mig_strategy, place + if(mig_strategy = 'none', 1000, 0)) as mig_strategy,
    arg_min(mig_instances, place) as mig_instances,
    arg_min(source, place) filter (mig_instances is not null) as mig_source,
    coalesce(positive(arg_min(whole_cards, place)), 0) as whole_cards,
    arg_min(stock_layout, place) as stock_layout,
    arg_min(partition_mode, place) as partition_mode
from bounded
group by shape, main_vendor, least_cards
