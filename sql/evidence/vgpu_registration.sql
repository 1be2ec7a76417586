-- The annotation in which HAMi's and Volcano's plugins list each card, as JSON or as records.
-- Needs a name like: -register
with annotations as (
    select shape, unnest(map_entries(annotations), recursive := true)
    from src_shapes
),

cards as (
    select
        shape,
        key,
        unnest(case
            when value like '[%' then [
                [card.count, card.devmem, card.type, card.devcore]
                for card in from_json(
                    value,
                    '[{"count": "text", "devmem": "text", "type": "text", "devcore": "text"}]'
                )
            ]
            -- Volcano's records have no column for cores, so the name comes one earlier.
            else [
                [fields[2], fields[3], fields[if(try_cast(fields[4] as int) is null, 4, 5)], fields[4]]
                for fields in [split(record, ',') for record in split(value, ':') if record <> '']
            ]
        end) as card
    from annotations
)

select
    shape,
    if(key like 'hami%', 'hami', 'volcano') as source,
    25 as rank,
    if(key like '%-amd-%', 'amd', 'nvidia') as vendor,
    -- HAMi puts the vendor before a name that may already have it.
    replace(regexp_replace(min(card[3]), '^NVIDIA-(NVIDIA|Tesla)', '\1'), ' ', '-') as product,
    -- A card has 100 cores, so a site that has scaled those has probably scaled its memory too.
    case when vendor = 'amd' or coalesce(max(positive(card[4])), 100) = 100
        then max(positive(card[2]))
    end as memory_mib,
    true as may_scale_memory,
    count(*) as cards,
    'observed' as cards_basis,
    case when max(positive(card[1])) > 1 then source end as sharing,
    nullif(max(positive(card[1])), 1) as replicas,
    format('{} card(s) in annotation {}', count(*), key) as detail
from cards
group by shape, key
