-- One row per node: what is free of its CPU, memory and pod slots. Null is unknown.
select
    node,
    min(free) filter (resource = 'cpu') / 1000 as free_cpu,
    (min(free) filter (resource = 'memory'))::bigint as free_memory_bytes,
    (min(free) filter (resource = 'pods'))::bigint as free_pods
from src_nodes
left join node_room using (node)
group by node
