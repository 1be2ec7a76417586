-- One row per node and kind of unit that a pod can pod request for.
select name as node, pool, unit, capacity, allocatable, free, stranded, stranded_by
from node_units as members
inner join src_node_names as names on names.node = members.node
order by pool, members.node, unit
