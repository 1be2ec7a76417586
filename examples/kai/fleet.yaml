# Three pools of four-card nodes. Memory is given as the round figure, which is easy to select on.
pools:
- name: a100
  card: a100-80gb
  nodes: 2
  gpus_per_node: 4
  memory_mib: 81920
  zones: [us-west-2a, us-west-2b]
- name: v100
  card: Tesla-V100-SXM2-32GB
  nodes: 2
  gpus_per_node: 4
  memory_mib: 32768
  compute_capability: "7.0"
  zones: [us-west-2a, us-west-2b]
- name: t4
  card: t4
  nodes: 4
  gpus_per_node: 4
  memory_mib: 16384
  zones: [us-west-2a, us-west-2b, us-west-2c]
