-- One row per node and resource of shares: those that can still be had, since their card has
-- memory and cores left.
select
    node,
    count as resource,
    sum(if(is_healthy and memory_left > 0 and cores_left > 0, slots_left, 0)) as shares_left
from share_cards
inner join ref_sharers using (system)
where system <> 'kai'
group by node, count
