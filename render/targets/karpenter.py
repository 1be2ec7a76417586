"""NodePools that declare GFD's hardware labels before a machine boots.

These go to a real cluster and launch paid machines, so no alias is ever printed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.targets import Output, Target, lasting_taints, summed
from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model.objects import Manifest, filled, manifest
from ghostgpu.snapshot.quantity import amount, format_quantity
from ghostgpu.snapshot.structs import Taint
from ghostgpu.transform.cluster.objects import INSTANCE_TYPE, ZONE, Node
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.aliases import is_aliased
from ghostgpu.transform.twin.building import Twin

_HARDWARE_LABELS = [
    f"nvidia.com/gpu.{name}"
    for name in ("product", "memory", "family", "compute.major", "compute.minor", "count")
]
_SWITCH_LABELS = ["nvidia.com/mig.config", "nvidia.com/device-plugin.config"]
_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_PURCHASE_LABELS = (
    _CAPACITY_TYPE,
    "eks.amazonaws.com/capacityType",
    "kubernetes.azure.com/priority",
    "kubernetes.azure.com/scalesetpriority",
)
_CAPACITY_TYPES = {
    "spot": "spot",
    **dict.fromkeys(("on-demand", "regular"), "on-demand"),
    **dict.fromkeys(("reserved", "capacity-block"), "reserved"),
}
_NODE_CLASS_GROUPS = {
    "EC2NodeClass": "karpenter.k8s.aws",
    "AKSNodeClass": "karpenter.azure.com",
    "NodeClass": "eks.amazonaws.com",
}
_NODE_CLASS = re.compile(r"(?:(?:([a-z0-9.-]+)/)?([A-Z]\w+)/)?([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)")


def render(twin: Twin, options: RenderOptions) -> Output:
    target = _Karpenter(twin, options.node_class)
    for pool, nodes in twin.pools:
        target.add(pool, nodes)
    if target.documents:
        message = (
            "These NodePools launch paid machines in a real cluster. Each is limited to the size "
            "of its pool here; review spec.limits before you apply them. One that requires no "
            "capacity type gets spot machines."
        )
        target.findings.append(note("karpenter-paid-machines", message))
    hints = []
    if any(document["kind"] == "NodeOverlay" for document in target.documents):
        hints.append("NodeOverlays need NodeOverlay=true in Karpenter's FEATURE_GATES.")
    return Output(target.documents, target.findings, hints)


def _instance_type(node: Node) -> str | None:
    return node.labels.get(INSTANCE_TYPE) or node.labels.get("beta.kubernetes.io/instance-type")


def _capacity_type(node: Node) -> str:
    said = (node.labels.get(key, "").lower().replace("_", "-") for key in _PURCHASE_LABELS)
    return next((_CAPACITY_TYPES[word] for word in said if word in _CAPACITY_TYPES), "")


class _Karpenter:
    def __init__(self, twin: Twin, node_class: str | None) -> None:
        self.documents: list[Manifest] = []
        self.findings: list[Finding] = []
        self._given_class = _NODE_CLASS.fullmatch(node_class or "")
        kind = self._given_class and self._given_class[2]
        is_placed = self._given_class and (
            self._given_class[1] or not kind or kind in _NODE_CLASS_GROUPS
        )
        if node_class is not None and not is_placed:
            raise MisuseError(
                f"--node-class {node_class} is not NAME, KIND/NAME or GROUP/KIND/NAME.",
                f"Without a group, KIND is one of {', '.join(_NODE_CLASS_GROUPS)}.",
            )
        self._cards: dict[str | None, set[object]] = defaultdict(set)
        for pool, nodes in twin.pools:
            for node in nodes:
                if _HARDWARE_LABELS[0] in node.labels and pool.gpus_per_node_basis == "observed":
                    self._cards[_instance_type(node)].add((pool.product, pool.gpus_per_node))

    def _report(self, finding: Finding, pool: Pool, nodes: list[Node]) -> None:
        """A pool can become several NodePools, but has only one line per code."""
        finding = replace(finding, pool=pool.name, nodes=len(nodes))
        for earlier in [f for f in self.findings if (f.pool, f.code) == (pool.name, finding.code)]:
            self.findings.remove(earlier)
            more = "" if finding.message in earlier.message else f" {finding.message}"
            finding = replace(
                earlier, nodes=earlier.nodes + len(nodes), message=earlier.message + more
            )
        self.findings.append(finding)

    def add(self, pool: Pool, nodes: list[Node]) -> None:
        groups: dict[tuple[tuple[tuple[str, str], ...], tuple[Taint, ...]], list[Node]] = (
            defaultdict(list)
        )
        obstacles: dict[str, list[Node]] = defaultdict(list)
        is_changed = pool.mig is not None or pool.sharing != "none"
        for node in nodes if pool.gpus_per_node else ():
            keys = _HARDWARE_LABELS + (_SWITCH_LABELS if is_changed else [])
            labels = {key: node.labels[key] for key in keys if key in node.labels}
            if obstacle := self._obstacle(node, labels):
                obstacles[obstacle].append(node)
            else:
                groups[tuple(labels.items()), tuple(lasting_taints([node]))].append(node)
        if obstacles:
            left_out = [node for each in obstacles.values() for node in each]
            self._report(warning("karpenter-nodes-left-out", " ".join(obstacles)), pool, left_out)
        for index, ((pairs, _), members) in enumerate(sorted(groups.items())):
            name = f"gg-{pool.name}" + (f"-{index + 1}" if index else "")
            self.documents.append(self._node_pool(name, dict(pairs), pool, members))
            if is_changed:
                self.documents.append(self._overlay(name, dict(pairs), pool, members))

    def _obstacle(self, node: Node, labels: dict[str, str]) -> str | None:
        instance_type = _instance_type(node)
        product = labels.get(_HARDWARE_LABELS[0])
        if not product or product.endswith("-INVALID"):
            return "Left out: no valid GFD product label to declare."
        if not instance_type:
            return "Left out: no instance type to pin the labels to."
        private = [
            key
            for key, value in (labels | {INSTANCE_TYPE: instance_type}).items()
            if is_aliased(value)
        ]
        if private:
            globs = " ".join(f"--keep {key}" for key in private)
            return f"Left out: a label that it needs is aliased. Pass {globs} with the raw input."
        if len(self._cards[instance_type]) > 1:
            return "Left out: its instance type is seen with other cards too, so it proves nothing."
        return None

    def _node_pool(
        self, name: str, labels: dict[str, str], pool: Pool, nodes: list[Node]
    ) -> Manifest:
        taints = lasting_taints(nodes)
        if private := [taint for taint in taints if is_aliased(taint.text)]:
            globs = {"--keep '*'" if is_aliased(t.key) else f"--keep {t.key}" for t in private}
            message = (
                f"{len(private)} aliased taint(s) are left out, so other pods could land on these "
                f"machines. Pass {' '.join(sorted(globs))} with the raw input."
            )
            self._report(warning("karpenter-taints-left-out", message), pool, nodes)
        types = sorted({str(_instance_type(node)) for node in nodes})
        template = filled(
            nodeClassRef=self._node_class(pool, nodes),
            requirements=[_one_of(INSTANCE_TYPE, types), *self._as_seen(pool, nodes)],
            taints=[taint for taint in taints if taint not in private],
        )
        totals = summed(node.capacity for node in nodes)
        limits = {
            resource: format_quantity(total)
            for resource, total in sorted(totals.items())
            if total and (resource == "cpu" or tables.is_accelerator_resource(resource))
        }
        spec = {
            "template": {"metadata": {"labels": labels}, "spec": template},
            "limits": limits or {"cpu": "0"},
        }
        return manifest("karpenter.sh/v1", "NodePool", name, spec=spec)

    def _as_seen(self, pool: Pool, nodes: list[Node]) -> Iterator[dict[str, object]]:
        """Left free, Karpenter buys the cheapest capacity type in any zone."""
        bought = {_capacity_type(node) for node in nodes} - {""}
        if bought:
            yield _one_of(_CAPACITY_TYPE, sorted(bought))
        zones = {node.labels.get(ZONE, "") for node in nodes} - {""}
        if any(map(is_aliased, zones)):
            message = f"Its zones are aliased, so any zone will do. Pass --keep {ZONE}."
            self._report(warning("karpenter-zones-left-out", message), pool, nodes)
        elif zones:
            yield _one_of(ZONE, sorted(zones))

    def _node_class(self, pool: Pool, nodes: list[Node]) -> dict[str, str]:
        keys = {kind: f"{group}/{kind.lower()}" for kind, group in _NODE_CLASS_GROUPS.items()}
        seen = [
            (kind, n.labels[key]) for n in nodes for kind, key in keys.items() if key in n.labels
        ]
        kind, name = min(seen, default=("EC2NodeClass", ""))
        if given := self._given_class:
            kind = given[2] or kind
            return {"group": given[1] or _NODE_CLASS_GROUPS[kind], "kind": kind, "name": given[3]}
        if not name or is_aliased(name):
            advice = f", or --keep {keys[kind]} with the raw input" if name else ""
            message = f"No node class is known; using {kind}/default. Pass --node-class{advice}."
            self._report(warning("karpenter-node-class", message), pool, nodes)
            name = "default"
        return {"group": _NODE_CLASS_GROUPS[kind], "kind": kind, "name": name}

    def _overlay(
        self, name: str, labels: dict[str, str], pool: Pool, nodes: list[Node]
    ) -> Manifest:
        """A pool's nodes have the same cards and layout, so one overlay serves all its types."""
        capacity = {"nvidia.com/gpu": 0}
        for node in nodes:
            for resource, text in node.capacity.items():
                if tables.is_accelerator_resource(resource) and amount(
                    node.allocatable.get(resource)
                ):
                    capacity[resource] = max(capacity.get(resource, 0), int(amount(text)))
        if not any(key in labels for key in _SWITCH_LABELS):
            message = (
                "No mig.config or device-plugin.config label switches this pool's MIG or sharing "
                "on. Make sure that new machines get it, or they never count as initialized."
            )
            self._report(warning("karpenter-setup-unknown", message), pool, nodes)
        spec = {
            "requirements": [_one_of("karpenter.sh/nodepool", [name])],
            "capacity": {resource: str(count) for resource, count in sorted(capacity.items())},
        }
        return manifest("karpenter.sh/v1alpha1", "NodeOverlay", name, spec=spec)


def _one_of(key: str, values: list[str]) -> dict[str, object]:
    return {"key": key, "operator": "In", "values": values}


TARGET = Target(render)
