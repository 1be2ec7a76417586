"""One module per `--target`, each with a `TARGET`, and what they share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from ghostgpu.render.options import RenderOptions
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.quantity import amount
from ghostgpu.transform.cluster.manifests import Manifest
from ghostgpu.transform.cluster.objects import HOSTNAME, Node, Taint
from ghostgpu.transform.privacy.keep_list import rules
from ghostgpu.transform.twin.building import Twin

_PASSING_TAINT = re.compile(
    r"^(node\.kubernetes\.io|karpenter\.sh|kwok\.x-k8s\.io)/|ClusterAutoscaler$"
    r"|(not-ready|uninitialized)$"
)


@dataclass
class Output:
    """`documents` may be lazy, but must not fail: by then the first has been printed."""

    documents: Iterable[Manifest]
    findings: list[Finding] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target:
    """`alone_because` is for output that cannot share a stream with manifests."""

    render: Callable[[Twin, RenderOptions], Output]
    prints_nodes: bool = False
    can_fill_nodes: bool = False
    alone_because: str | None = None


def summed(resources: Iterable[dict[str, str]]) -> dict[str, Fraction]:
    totals: dict[str, Fraction] = {}
    for (name, text), count in Counter(p for each in resources for p in each.items()).items():
        totals[name] = totals.get(name, Fraction(0)) + amount(text) * count
    return totals


def lasting_taints(nodes: list[Node]) -> list[Taint]:
    """Those that every node has, and that no controller or simulator put there."""
    return [
        taint
        for taint in nodes[0].taints
        if not _PASSING_TAINT.search(taint.key) and all(taint in node.taints for node in nodes)
    ]


def topology_levels(nodes: list[Node]) -> tuple[str, ...]:
    """The placement labels that every one of the nodes has, widest first."""
    known = rules("labels.topology").exact
    return (*(key for key in known if all(key in node.labels for node in nodes)), HOSTNAME)
