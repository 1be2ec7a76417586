# Fits the demo fleet when it is empty, and stays Pending when it is occupied.
apiVersion: v1
kind: Pod
metadata:
  name: needs-a-whole-node
spec:
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
  tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
  containers:
  - name: main
    image: busybox
    resources:
      limits: {nvidia.com/gpu: 8}
