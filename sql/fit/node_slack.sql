-- One row per node, resource of cards, count of it and ordinary resource. A pod that asks for at most
-- `most` of that is limited only by the cards, on this node as it is and on this node empty.
with cards as (
    select node, resource as unit, offered as cards, unheld as free_cards
    from node_room
    where resource like '%/%' and offered > 0
),

others as (
    select node, resource, coalesce(offered, 0) as offered, coalesce(unheld, 0) as unheld
    from src_nodes
    cross join (values ('cpu'), ('memory'), ('ephemeral-storage')) as ordinary (resource)
    left join node_room using (node, resource)
)

select node, unit, wanted, resource, unheld, cards is not null as is_offered, least(
    offered // greatest(cards // wanted, 1),
    case when free_cards >= wanted or cards is null then unheld // greatest(free_cards // wanted, 1) end
) as most
from others
cross join (select distinct unit from cards)
cross join range(1, 9) as counts (wanted)
left join cards using (node, unit)
