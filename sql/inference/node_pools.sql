-- One row per node that is rendered, with its pool.
select src_nodes.* exclude (cpu), pool
from src_nodes
inner join shape_pools using (shape)
