-- One row per node.
select
    name,
    pool,
    cards as gpus,
    is_ready,
    is_cordoned,
    zone,
    clique as nvlink_domain,
    kubelet_version,
    cpu,
    memory_bytes,
    map_concat(labels, map { 'kubernetes.io/hostname': name }) as labels,
    taints,
    free_cpu,
    free_memory_bytes,
    free_pods
from node_pools
inner join src_node_names using (node)
inner join src_node_details using (node)
inner join node_leftovers using (node)
inner join shapes using (shape)
order by pool, node
