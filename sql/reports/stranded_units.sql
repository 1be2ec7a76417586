-- One row per pool, unit and reason why free ones cannot be used, the largest first.
select pool, unit, sum(stranded) as count, stranded_by as reason, list(node order by node) as nodes
from node_units
where stranded > 0
group by pool, unit, stranded_by
order by count desc, pool, unit, reason
