apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  namespace: research
  labels:
    kueue.x-k8s.io/queue-name: experiments
spec:
  completions: 12
  parallelism: 12
  template:
    spec:
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: tune
          image: example.com/tune
          resources:
            limits: {nvidia.com/mig-1g.10gb: 1}
