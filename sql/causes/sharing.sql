-- The rules by which a card is shared out leave no share for the pod.
with refused as (
    select
        subject,
        basis,
        name,
        title,
        shares.* exclude (ask, node),
        resource
    from blocked
    inner join like_nodes using (proxy)
    left join share_fits as shares using (ask, node)
    left join ref_sharers using (system)
    where code = 'sharing'
    qualify row_number() over (
        partition by subject order by is_hopeless, node_cards desc, most_memory_left desc, node
    ) = 1
)

select
    subject,
    'sharing' as code,
    basis,
    case
        when refusal is null then format(
            'It asks for {}, which only HAMi''s scheduler understands, but it went to another. '
            'HAMi''s webhook was probably down when the pod was made, or HAMi is not on these nodes.',
            resource
        )
        when refusal = 'node unregistered' then format('{} has registered no cards on {}.', title, name)
        when refusal = 'NodeInsufficientDevice' then format(
            'It asks for {} shares, which {} puts on {} different cards, and no node has more than {}.',
            cards, title, cards, node_cards
        )
        when refusal = 'CardMemoryUnknown' then format(
            'It asks for {} MiB of a card, but {} has no label nvidia.com/gpu.memory, so {} cannot size the share.',
            memory::varchar, name, title
        )
        when refusal = 'CardInsufficientMemory' and is_hopeless
            then format('It asks for {} MiB of a card, which is more than a whole card has.', memory::varchar)
        when refusal = 'CardInsufficientMemory' then concat(
            format('The counts show free shares, but {} gives a share only where a card has its memory left', title),
            if(
                lacks_memory,
                '.',
                format(
                    ': it needs {} MiB{}, and the nearest card has {} MiB.',
                    memory::varchar, if(cards = 1, '', format(' on each of {} cards', cards)), most_memory_left
                )
            ),
            case when is_whole then ' A share that names no memory takes the whole card.' end
        )
        else format('{} finds no card for it: {}.', title, case refusal
            when 'CardNotHealth' then 'the cards are marked unhealthy'
            when 'CardTypeMismatch' then 'its annotations rule out their model'
            when 'CardUuidMismatch' then 'its annotations rule out their UUIDs'
            when 'CardTimeSlicingExhausted' then 'their shares are all taken'
            when 'ExclusiveDeviceAllocateConflict' then 'it wants all the cores of a card, and each is in use'
            else 'their cores are taken'
        end)
    end as summary,
    case
        when refusal is null then 'See that HAMi runs, and make the pod again.'
        when refusal = 'NodeInsufficientDevice' then 'Ask for fewer shares, with more memory in each.'
        when refusal = 'CardMemoryUnknown' then 'Ask for a fraction instead, or label the node with its cards'' memory.'
        else 'Ask for a smaller share, or free one.'
    end as advice,
    'kubectl describe node/' || name as command
from refused
