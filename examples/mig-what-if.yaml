# The fleet of mig-today.yaml, with two cards left whole and two cut as small as they go.
pools:
- name: serving
  instance_type: p5.48xlarge
  nodes: 10
  mig:
    strategy: mixed
    cards:
    - whole
    - whole
    - {1g.10gb: 7}
    - {1g.10gb: 7}
    - {3g.40gb: 1, 4g.40gb: 1}
    - {3g.40gb: 1, 4g.40gb: 1}
    - all-balanced
    - all-balanced
