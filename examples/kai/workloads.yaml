# One T4.
apiVersion: batch/v1
kind: Job
metadata:
  name: one-gpu
spec:
  template:
    metadata:
      labels: {app: one-gpu, kai.scheduler/queue: tesla-t4-4gpu}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      tolerations:
      - {key: kwok.x-k8s.io/node, operator: Exists}
      nodeSelector:
        nvidia.com/gpu.product: Tesla-T4
      containers:
      - name: main
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 1}
---
# Two cards with 80 GB each.
apiVersion: batch/v1
kind: Job
metadata:
  name: two-gpus
spec:
  template:
    metadata:
      labels: {app: two-gpus, kai.scheduler/queue: a100-sxm4-80gb-4gpu}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      tolerations:
      - {key: kwok.x-k8s.io/node, operator: Exists}
      nodeSelector:
        nvidia.com/gpu.memory: "81920"
      containers:
      - name: main
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 2}
---
# A V100 in one zone.
apiVersion: batch/v1
kind: Job
metadata:
  name: zone-pinned
spec:
  template:
    metadata:
      labels: {app: zone-pinned, kai.scheduler/queue: tesla-v100-sxm2-32gb-4gpu}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      tolerations:
      - {key: kwok.x-k8s.io/node, operator: Exists}
      nodeSelector:
        nvidia.com/gpu.product: Tesla-V100-SXM2-32GB
        topology.kubernetes.io/zone: us-west-2b
      containers:
      - name: main
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 1}
---
# Four pods, no two on one node.
apiVersion: batch/v1
kind: Job
metadata:
  name: spread
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {app: spread, kai.scheduler/queue: tesla-t4-4gpu}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      tolerations:
      - {key: kwok.x-k8s.io/node, operator: Exists}
      nodeSelector:
        nvidia.com/gpu.product: Tesla-T4
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: spread}
      containers:
      - name: main
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 1}
---
# Runs until deleted. The init container reuses the card, so each pod holds one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serving
spec:
  replicas: 2
  selector:
    matchLabels: {app: serving}
  template:
    metadata:
      labels: {app: serving, kai.scheduler/queue: a100-sxm4-80gb-4gpu}
    spec:
      schedulerName: kai-scheduler
      tolerations:
      - {key: kwok.x-k8s.io/node, operator: Exists}
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      initContainers:
      - name: warm-up
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 1}
      containers:
      - name: main
        image: busybox
        resources:
          limits: {nvidia.com/gpu: 1}
