-- One row per shape with MIG instances, under the names in the card's table.
-- Old GFD releases round sizes differently (3g.21gb, 7g.79gb), so a near miss is renamed.
with seen as (
    select shape, unnest(map_entries(mig_instances), recursive := true)
    from picked
),

listed as (
    select shape, unnest(profiles, recursive := true), all_balanced
    from card_models
),

renamed as (
    select
        seen.shape,
        coalesce(name, key) as profile,
        value as instances,
        most,
        all_balanced[name] as balanced,
        cardinality(all_balanced) as balanced_profiles
    from seen
    left join listed
        on listed.shape = seen.shape
        and profile_cut(name) = profile_cut(key)
        and abs(profile_memory_gb(key) / profile_memory_gb(name) - 1) < 0.09
),

summed as (
    select shape, profile, sum(instances)::bigint as instances, min(most) as most,
        min(balanced) as balanced, min(balanced_profiles) as balanced_profiles
    from renamed
    group by shape, profile
),

against_stock as (
    select
        summed.*,
        instances / case
            when stock_layout = 'all-' || profile then most
            when stock_layout = 'all-balanced'
                and count(*) over (partition by shape) = balanced_profiles then balanced
        end as stock_cards
    from summed
    inner join picked using (shape)
)

select
    shape,
    map_from_entries(list((profile, instances) order by profile)) as instances,
    -- How many cards of the named stock layout give exactly these totals, if any number does.
    case when
        count(stock_cards) = count(*)
        and max(stock_cards) = floor(min(stock_cards))
    then positive(min(stock_cards)::bigint) end as stock_cards
from against_stock
group by shape
