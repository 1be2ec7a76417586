apiVersion: v1
kind: Pod
metadata:
  name: nvidia-test
spec:
  restartPolicy: Never
  tolerations:
  - {key: gpu, operator: Exists}
  containers:
  - name: main
    image: busybox
    command: [echo, Running on a fake NVIDIA GPU]
    resources:
      limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: amd-test
spec:
  restartPolicy: Never
  tolerations:
  - {key: gpu, operator: Exists}
  containers:
  - name: main
    image: busybox
    command: [echo, Running on a fake AMD GPU]
    resources:
      limits: {amd.com/gpu: 1}
