"""What a node cannot settle alone, and `fit` therefore leaves to a real scheduler."""

from collections.abc import Iterator

from ghostgpu.snapshot.workloads.objects import Pod
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.fitting.inputs import served_by_classes
from ghostgpu.transform.twin.stand_ins import has_only_sums


class Undecided:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._has_only_sums = has_only_sums(cluster)
        placed = (
            pod for pod in cluster.pods if pod.spec.affinity and (pod.node or pod.nominated_node)
        )
        distinct = {(pod.namespace, id(pod.spec)): pod for pod in placed}.values()
        self._repelling = [
            (
                term.label_selector,
                None if term.namespace_selector else term.namespaces or [pod.namespace],
            )
            for pod in distinct
            for term in pod.spec.pod_anti_affinity.required
            if term.label_selector
        ]

    def of(self, pod: Pod) -> Iterator[str]:
        spec = pod.spec
        if pod.claims or served_by_classes(spec, self._cluster):
            yield "claims"
        if spec.pod_affinity.required:
            yield "pod affinity"
        if spec.pod_anti_affinity.required:
            yield "pod anti-affinity"
        if any(
            (namespaces is None or pod.namespace in namespaces) and selector.selects(pod.labels)
            for selector, namespaces in self._repelling
        ):
            yield "anti-affinity of running pods"
        if any(spread.when_unsatisfiable != "ScheduleAnyway" for spread in spec.spread):
            yield "topology spread"
        if spec.has_volume_claims:
            yield "volumes"
        if spec.host_ports and self._has_only_sums:
            yield "host ports"
        if spec.required_features:
            yield "node features"
        if spec.is_in_pod_group:
            yield "pod group"
