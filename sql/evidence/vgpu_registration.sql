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
                [card.count, card.devmem, card.type]
                for card in from_json(
                    value, '[{"count": "varchar", "devmem": "varchar", "type": "varchar"}]'
                )
            ]
            -- Volcano's records have no column for cores, so the name comes one earlier.
            else [
                [fields[2], fields[3], if(try_cast(fields[4] as int) is null, fields[4], fields[5])]
                for fields in [split(record, ',') for record in split(value, ':') if record <> '']
            ]
        end) as card
    from annotations
)

select
    shape,
    if(key like 'hami%', 'hami', 'volcano') as source,
    25 as rank,
    'nvidia' as vendor,
    -- HAMi puts the vendor before a name that may already have it.
    replace(regexp_replace(min(card[3]), '^NVIDIA-(NVIDIA|Tesla)', '\1'), ' ', '-') as product,
    max(positive(card[2])) as memory_mib,
    count(*) as cards,
    'observed' as cards_basis,
    case when max(positive(card[1])) > 1 then source end as sharing,
    nullif(max(positive(card[1])), 1) as replicas,
    format('{} card(s) in annotation {}', count(*), key) as detail
from cards
group by shape, key
