"""A case's workloads as manifests, for kwok and for `replay`."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import to_builtins
from msgspec.structs import astuple, replace

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.core import SYSTEM_PRIORITIES, Namespace, PriorityClass
from ghostgpu.snapshot.model.dra import ResourceClaim
from ghostgpu.snapshot.model.objects import Key, Manifest, filled, manifest
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER, Pod, PodSpec
from ghostgpu.snapshot.model.registry import DRA_API_VERSION, STORED, Load
from ghostgpu.transform.cluster.gates import RESTARTS_ALL
from ghostgpu.transform.cluster.marks import HIGHEST_USER_PRIORITY
from ghostgpu.transform.cluster.objects import NAMESPACE_NAME, Cluster
from ghostgpu.transform.workloads.pending import Claims
from ghostgpu.transform.workloads.volumes import Mount, Volumes

# These would have the server refuse a pod, and mean nothing to a scheduler.
_ADMISSION_LABELS = "pod-security.kubernetes.io/"


def container(requests: dict[str, str], **more: Any) -> dict[str, Any]:
    """One that holds all of a pod's requests, and runs nothing."""
    requests = {"cpu": "0"} | requests
    limits = {name: text for name, text in requests.items() if "/" in name or "hugepages" in name}
    resources = {"requests": requests, "limits": limits}
    return {"name": "placeholder", "image": "placeholder", "resources": resources, **filled(**more)}


def claim_manifest(claim: ResourceClaim) -> Manifest:
    body = {"namespace": claim.namespace, "spec": claim.spec}
    return manifest(DRA_API_VERSION, "ResourceClaim", claim.name, **body)


class Workloads:
    """`pods` and `claims` are those that can be given to a server, with templates filled in.

    Volumes that no pod uses are left out, unless it is to have `all_volumes`.
    """

    def __init__(
        self,
        cluster: Cluster,
        annotations: dict[Key, dict[str, str]] | None = None,
        *,
        all_volumes: bool = False,
    ) -> None:
        self._cluster = cluster
        self._annotations = annotations or {}
        self._known = Claims(cluster)
        self._classes = {each.name: each for each in cluster[PriorityClass]}
        self._has_default = any(each.is_default for each in cluster[PriorityClass])
        self.claims = {claim.key: claim for claim in cluster[ResourceClaim] if not claim.withheld}
        self.pods = [
            self._with_claims_made(pod) if pod.claims else pod
            for pod in cluster.pods
            if pod.node or (pod.is_pending and not self._known.withheld_from(pod))
        ]
        for pod in self.pods:
            self._class_name(pod.spec)
        self._volumes = Volumes(cluster)
        self._cluster = cluster if all_volumes else self._volumes.in_use(self.pods)

    def _with_claims_made(self, pod: Pod) -> Pod:
        """As the controller would, unless the source's verdict is that it had not."""
        if "claim-not-made" in phrases.meanings(pod.reasons) or pod.node:
            return pod
        claims = []
        for each in pod.claims:
            template = self._known.templates.get((pod.namespace, each.template))
            if template and (pod.namespace, each.claim) not in self.claims:
                each = replace(each, claim=f"{pod.name}-{each.name}")
                self.claims[pod.namespace, each.claim] = replace(template, name=each.claim)
            claims.append(each)
        return replace(pod, claims=claims)

    def _class_name(self, spec: PodSpec) -> str:
        """Admission takes a priority only from a class, so one that is missing is made up."""
        if spec.priority > HIGHEST_USER_PRIORITY:
            return min(SYSTEM_PRIORITIES, key=lambda n: abs(SYSTEM_PRIORITIES[n] - spec.priority))
        wanted, own = (
            (spec.priority, spec.never_preempts),
            self._classes.get(spec.priority_class_name),
        )
        if own and (own.value, own.never_preempts) == wanted:
            return own.name
        if wanted == (0, False) and not self._has_default:
            return ""
        name = f"ghostgpu-priority-{spec.priority}{'-never' * spec.never_preempts}"
        return self._classes.setdefault(name, PriorityClass(name, *wanted)).name

    def namespaces(self) -> list[Manifest]:
        cluster = self._cluster
        loaded = (items for stored, items in cluster.objects.items() if STORED[stored].load)
        held = chain(self.pods, self.claims.values(), *loaded)
        labels: dict[str, dict[str, str]] = {each.key[0]: {} for each in held if each.key[0]}
        for each in cluster[Namespace]:
            labels[each.name] = {
                key: value
                for key, value in each.labels.items()
                if key != NAMESPACE_NAME and not key.startswith(_ADMISSION_LABELS)
            }
        return [manifest("v1", "Namespace", name, labels=labels[name]) for name in sorted(labels)]

    def others(self, when: Load) -> Iterator[Manifest]:
        """Of the kinds that need no more than their declarations."""
        cluster = self._cluster.having(
            PriorityClass, (each for _, each in sorted(self._classes.items()))
        )
        for stored, kind in STORED.items():
            if kind.load == when:
                yield from filter(
                    None, (item.manifest() for item in cluster.objects.get(stored, ()))
                )

    def pod_manifest(self, pod: Pod, **more_spec: Any) -> Manifest:
        spec = pod.spec
        ports = [
            filled(containerPort=n, hostPort=p.host_port, protocol=p.protocol, hostIP=p.host_ip)
            for n, p in enumerate({astuple(p): p for p in spec.host_ports}.values(), 1)
        ]
        claims = [
            {"name": each.name, "resourceClaimName": each.claim}
            if each.claim
            else {"name": each.name, "resourceClaimTemplateName": each.template}
            for each in pod.claims
        ]
        # A claim that is missing keeps a pod from being placed, and not from running.
        mounts = [
            each
            for each in self._volumes.of(pod)
            if each.state != "unseen" and (each.claim or not pod.node)
        ]
        body = filled(
            nodeName=pod.node,
            schedulerName=spec.scheduler_name != DEFAULT_SCHEDULER and spec.scheduler_name,
            schedulingGates=[{"name": gate} for gate in spec.gates],
            priorityClassName=self._class_name(spec),
            nodeSelector=spec.node_selector,
            affinity=spec.affinity,
            topologySpreadConstraints=spec.spread,
            tolerations=spec.tolerations,
            resourceClaims=claims,
            volumes=[_volume(n, each) for n, each in enumerate(mounts)],
            containers=[container(spec.requests, ports=ports, **_needing(spec))],
        )
        metadata = {
            "namespace": pod.namespace,
            "labels": pod.labels,
            "annotations": (to_builtins(pod.shares) or {}) | self._annotations.get(pod.key, {}),
        }
        return manifest("v1", "Pod", pod.name, **metadata, spec=body | more_spec)


def _volume(number: int, mount: Mount) -> dict[str, Any]:
    source: dict[str, Any] = {"persistentVolumeClaim": {"claimName": mount.name}}
    if mount.state == "volume-claim-not-made":
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        source = {"ephemeral": {"volumeClaimTemplate": {"spec": spec}}}
    return {"name": f"volume-{number}", **source}


def _needing(spec: PodSpec) -> dict[str, Any]:
    """What makes a scheduler look for the same feature among those that a node declares."""
    if RESTARTS_ALL.name not in spec.required_features:
        return {}
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
    return {"restartPolicy": "Never", "restartPolicyRules": [rule]}
