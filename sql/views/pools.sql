-- One row per pool.
select
    name, nodes, vendor, product, memory_mib, compute_capability, architecture,
    gpus_per_node, gpus_per_node_basis, sharing, replicas,
    mig.strategy as mig_strategy, mig.basis as mig_basis, mig.instances as mig_instances,
    device_plugin, dra, zones, nvlink_domains
from pool_facts
order by name
