-- The amounts below which all pods have the same causes. Only nodes with cards bear on those.
select unit, wanted, resource, min(most) as most
from node_slack
where is_offered or node in (select node from card_nodes)
group by unit, wanted, resource
