-- One row per pool and resource under which it offers cards.
select pool, resource, sum(allocatable) as units
from stg_resources
inner join node_pools using (shape)
where role in ('unit', 'shared')
group by pool, resource
order by resource, pool
