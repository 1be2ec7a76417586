-- One row per shape with MIG on. `placements` has a list per card, fullest first, or is null.
with sized as (
    select shape, card, list(
        struct_update(instance, size := coalesce(
            instance.size,
            [listed.size for listed in profiles if listed.name = instance.profile][1]
        ))
        order by instance.start, instance.profile
    ) as instances
    from (select shape, card, unnest(instances) as instance from stg_dra_cards)
    left join card_models using (shape)
    group by shape, card
),

observed as (
    select shape, list(instances order by list_sort([i.profile for i in instances]), instances)
        as cards
    from sized
    group by shape
),

unreadable as (
    select distinct shape
    from stg_resources
    where is_live and role = 'mig' and is_renamed
),

partial as (
    select
        shape,
        counted.cards as card_count,
        cards_basis,
        case
            when mig_source = 'dra' then 'observed'
            when unreadable.shape is not null and mig_source is distinct from 'gfd' then 'hidden'
            when solved.outcome is not null then solved.outcome
            when mig_strategy = 'mixed' then 'unique'
            else 'hidden'
        end as result,
        case
            when result = 'observed' then observed.cards
            when result in ('unique', 'several') then coalesce(solved.cards, [])
        end as known_cards
    from picked
    inner join counted using (shape)
    left join observed using (shape)
    left join solved_layouts as solved using (shape)
    left join unreadable using (shape)
    where mig_strategy is not null
),

padded as (
    select
        shape,
        result as outcome,
        case
            when result = 'observed' then 'observed'
            -- With more cards than the lower bound, other layouts would fit too.
            when result = 'unique' and cards_basis <> 'at-least' then 'inferred'
            else 'ambiguous'
        end as basis,
        -- No node has so many cards; a list that long would only exhaust memory.
        case when known_cards is not null and card_count <= 1024
            then list_resize(known_cards, greatest(card_count, len(known_cards)), [])
        end as placements
    from partial
)

select
    *,
    [list_sort([instance.profile for instance in card]) for card in placements] as card_profiles
from padded
