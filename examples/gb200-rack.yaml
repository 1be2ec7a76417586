# One rack: 18 trays of four cards in one NVLink domain, offered through DRA.
pools:
- name: rack
  card: gb200
  nodes: 18
  gpus_per_node: 4
  nvlink_domain_size: 18
  driver: dra
  numa_nodes: 2
  architecture: arm64
  cpu: 144
  node_memory: 960Gi
