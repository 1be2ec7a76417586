# One worker for each vendor.
pools:
- name: nvidia
  card: l4
  gpus_per_node: 2
  taints: ["gpu=true:NoSchedule"]
- name: amd
  card: AMD_Instinct_MI300X_OAM
  gpus_per_node: 2
  memory_mib: 196608
  taints: ["gpu=true:NoSchedule"]
