-- The annotation in which HAMi's and Volcano's plugins list each card.
-- Needs a name like: -register
with cards as (
    select shape, entry.key, unnest(entry.value) as card
    from (select shape, unnest(map_entries(registered)) as entry from src_shapes)
)

select
    shape,
    if(key like 'hami%', 'hami', 'volcano') as source,
    25 as rank,
    if(key like '%-amd-%', 'amd', 'nvidia') as vendor,
    -- HAMi puts the vendor before a name that may already have it.
    replace(regexp_replace(min(nullif(card.model, '')), '^NVIDIA-(NVIDIA|Tesla)', '\1'), ' ', '-') as product,
    -- A card has 100 cores, so a site that has scaled those has probably scaled its memory too.
    case when vendor = 'amd' or max(card.cores) = 100
        then max(positive(card.memory_mib))
    end as memory_mib,
    true as may_scale_memory,
    count(*) as cards,
    'observed' as cards_basis,
    case when max(positive(card.slots)) > 1 then source end as sharing,
    nullif(max(positive(card.slots)), 1) as replicas,
    format('{} card(s) in annotation {}', count(*), key) as detail
from cards
group by shape, key
