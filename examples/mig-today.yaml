pools:
- name: serving
  instance_type: p5.48xlarge
  nodes: 10
  mig:
    strategy: mixed
    layout: all-balanced
