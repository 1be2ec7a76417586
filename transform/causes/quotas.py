"""What a new pod would take of each ResourceQuota that applies to it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ghostgpu.snapshot.model.admission import QuotaStatus, ResourceQuota, Scope
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.quantity import from_whole, whole
from ghostgpu.snapshot.structs import Requirement
from ghostgpu.transform.cluster.objects import Cluster

_BARE = ("cpu", "memory", "ephemeral-storage")


class Charge(NamedTuple):
    """What one pod takes under one `key` of a quota, in millicores, bytes or units."""

    quota: ResourceQuota
    key: str
    resource: str
    wanted: int
    hard: int
    used: int

    def refuses(self, pods: int) -> bool:
        return self.used + self.wanted * pods > self.hard


class Quotas:
    def __init__(self, cluster: Cluster) -> None:
        self._quotas: dict[str, list[ResourceQuota]] = defaultdict(list)
        for quota in cluster[ResourceQuota]:
            self._quotas[quota.metadata.namespace].append(quota)
        self._pending: dict[str, list[Pod]] = defaultdict(list)
        for pod in cluster.pods if self._quotas else ():
            if pod.is_pending and pod.created:
                self._pending[pod.namespace].append(pod)

    def charges(self, pod: Pod) -> Iterator[Charge]:
        for quota in (each for each in self._quotas.get(pod.namespace, ()) if _applies(each, pod)):
            for key, hard in (quota.status.hard or quota.spec.hard).items():
                resource, wanted = _charge(key, pod)
                if wanted:
                    used = whole(resource, quota.status.used.get(key, "0"))
                    yield Charge(quota, key, resource, wanted, whole(resource, hard), used)

    def pending_under(self, charge: Charge) -> list[str]:
        pods = self._pending[charge.quota.key[0]]
        return [p.name for p in pods if _applies(charge.quota, p) and _charge(charge.key, p)[1]]


def recounted(quota: ResourceQuota, pods: list[Pod]) -> ResourceQuota:
    """With the status that its controller would give it, if its limits have been changed."""
    hard, used = quota.spec.hard or quota.status.hard, dict(quota.status.used)
    for key in hard.keys() - used.keys():
        own = (p for p in pods if p.namespace == quota.key[0] and _applies(quota, p))
        charges = [_charge(key, pod) for pod in own]
        used[key] = from_whole(charges[0][0], sum(n for _, n in charges)) if charges else "0"
    return ResourceQuota(quota.metadata, quota.spec, QuotaStatus(hard, used))


def _charge(key: str, pod: Pod) -> tuple[str, int]:
    """An extended resource is counted only under `requests.`."""
    prefix, _, resource = key.partition(".")
    if key in ("pods", "count/pods"):
        return "pods", 1
    if key in _BARE or key.startswith("hugepages-"):
        prefix, resource = "requests", key
    amounts = {"requests": pod.spec.requests, "limits": pod.limits}.get(prefix, {})
    return resource, whole(resource, amounts.get(resource, "0"))


def _applies(quota: ResourceQuota, pod: Pod) -> bool:
    selected = quota.spec.scope_selector.match_expressions if quota.spec.scope_selector else []
    is_best_effort = not any(whole(name, pod.spec.requests.get(name, "0")) for name in _BARE[:2])
    holds = {
        "Terminating": pod.has_deadline,
        "NotTerminating": not pod.has_deadline,
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
    }
    named = {"": pod.spec.priority_class_name} if pod.spec.priority_class_name else {}
    return all(
        Requirement("", each.operator, each.values).is_met_by(named)
        if each.scope_name == "PriorityClass"
        else holds.get(each.scope_name, False)
        for each in [*selected, *(Scope(name, "Exists") for name in quota.spec.scopes)]
    )
