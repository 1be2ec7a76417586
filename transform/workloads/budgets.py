"""Which evictions the disruption budgets allow."""

from ghostgpu.snapshot.model.core import PodDisruptionBudget
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster.objects import Cluster


class Budgets:
    def __init__(self, cluster: Cluster) -> None:
        self._budgets = cluster[PodDisruptionBudget]
        self._left = {each.key: each.disruptions_allowed for each in self._budgets}

    def _of(self, pod: Pod) -> list[PodDisruptionBudget]:
        """A pod that has not started may always be evicted."""
        within = (each for each in self._budgets if each.namespace == pod.namespace)
        return [
            b
            for b in within
            if not pod.is_starting and b.selector and b.selector.selects(pod.labels)
        ]

    def refusing(self, pod: Pod) -> PodDisruptionBudget | None:
        """The server also refuses a pod that has two."""
        found = self._of(pod)
        return next((each for each in found if len(found) > 1 or self._left[each.key] < 1), None)

    def count(self, pod: Pod, change: int) -> None:
        for each in self._of(pod):
            self._left[each.key] += change
