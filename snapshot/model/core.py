"""Kubernetes' own kinds that surround a pod."""

from functools import partial
from typing import Annotated

from msgspec import field

from ghostgpu.snapshot.model.marks import (
    NAMESPACE,
    Count,
    Flag,
    Labels,
    NamespaceName,
    OwnName,
    name_of,
)
from ghostgpu.snapshot.model.objects import Manifest, Selection, Served, Stored, filled, manifest
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields

PRIORITY = name_of("priority", "priority_classes")
SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_kind = partial(kind, is_essential=True)
PriorityName = Annotated[str, PRIORITY]


class Namespace(Stored):
    name: OwnName
    labels: Labels = {}


@_kind("v1", "namespaces", alias=NAMESPACE, stored=Namespace)
class ServedNamespace(Served):
    def cut(self) -> Namespace:
        return Namespace(self.key[1], self.metadata.labels)


class PriorityClass(Stored):
    name: OwnName
    value: Count = 0
    never_preempts: Flag = False
    is_default: Flag = False

    def manifest(self) -> Manifest | None:
        body = {"globalDefault": self.is_default, "preemptionPolicy": "Never" * self.never_preempts}
        made = manifest("scheduling.k8s.io/v1", "PriorityClass", self.name, **body)
        return None if self.name in SYSTEM_PRIORITIES else made | {"value": self.value}


@_kind(
    "scheduling.k8s.io/v1",
    "priorityclasses",
    alias=PRIORITY,
    stored=PriorityClass,
    load=Load.BEFORE_PODS,
)
class ServedPriorityClass(Served):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""

    def cut(self) -> PriorityClass:
        never_preempts = self.preemption_policy == "Never"
        return PriorityClass(self.key[1], self.value, never_preempts, self.global_default)


class PodDisruptionBudget(Stored):
    namespace: NamespaceName
    name: OwnName
    selector: Selection | None = None
    disruptions_allowed: Count = 0

    def manifest(self) -> Manifest:
        return manifest(
            "policy/v1",
            "PodDisruptionBudget",
            self.name,
            namespace=self.namespace,
            spec={"maxUnavailable": self.disruptions_allowed, **filled(selector=self.selector)},
            status={"disruptionsAllowed": self.disruptions_allowed},
        )


class _BudgetPart(Fields):
    selector: Selection | None = None
    disruptions_allowed: int = 0


@_kind(
    "policy/v1",
    "poddisruptionbudgets",
    alias="budget",
    stored=PodDisruptionBudget,
    is_namespaced=True,
    load=Load.BEFORE_PODS,
)
class ServedPodDisruptionBudget(Served):
    spec: _BudgetPart = field(default_factory=_BudgetPart)
    status: _BudgetPart = field(default_factory=_BudgetPart)

    def cut(self) -> PodDisruptionBudget:
        return PodDisruptionBudget(*self.key, self.spec.selector, self.status.disruptions_allowed)
