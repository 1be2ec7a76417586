-- One row per node that is rendered, with its pool.
select src_nodes.*, pool
from src_nodes
inner join shape_pools using (shape)
