-- At most one row: the resource under which the fleet offers the most cards.
select resource
from stg_resources
inner join src_nodes using (shape)
where role in ('unit', 'shared')
group by resource
order by sum(allocatable) desc, resource
limit 1
