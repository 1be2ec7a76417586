# The example cluster's queue, with a quota of 16 where it had 8.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: experiments
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/mig-1g.10gb]
      flavors:
        - name: slices
          resources:
            - {name: nvidia.com/mig-1g.10gb, nominalQuota: 16}
