"""A snapshot that can be shared, with an account of what went and what is left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.cluster.objects import INSTANCE_TYPE, ZONE, Cluster
from ghostgpu.transform.cluster.reading import as_snapshot
from ghostgpu.transform.collector import paused_gc
from ghostgpu.transform.fleet import infer, redacted_cluster
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.aliases import Aliases, is_aliased
from ghostgpu.transform.privacy.redaction import later_aliases

_KINDS = {
    "key": "label and taint key(s)",
    "value": "value(s)",
    "integer": "number(s)",
    "gpu-uuid": "GPU UUID(s)",
    "mig-uuid": "MIG UUID(s)",
    "clique": "NVLink domain(s)",
}


def redact(snapshot: Snapshot, *, keep: Sequence[str] = ()) -> Snapshot:
    """The snapshot with everything not known to be generic aliased or dropped."""
    return Redaction.of(snapshot, keep).snapshot()


@dataclass
class Account:
    aliased: dict[str, int]
    shown: dict[str, list[str]]
    real_names: dict[str, dict[str, str]]


@dataclass
class Redaction:
    cluster: Cluster
    aliases: Aliases
    findings: list[Finding]

    @classmethod
    def of(cls, snapshot: Snapshot, keep: Sequence[str]) -> "Redaction":
        with paused_gc():
            redaction = cls(*redacted_cluster(snapshot, keep))
        if not redaction.cluster.nodes:
            raise GhostgpuError(
                "the input holds no Nodes, so there is nothing to share.",
                "Check the context and any -l selector, or dump with `kubectl get nodes -o json`.",
            )
        return redaction

    def snapshot(self) -> Snapshot:
        return as_snapshot(self.cluster)

    def account(self) -> Account:
        fleet = infer(self.cluster, self.aliases, all_nodes=False)
        names = self.aliases.real_names()
        aliased = {_KINDS.get(kind, f"{kind} name(s)"): len(each) for kind, each in names.items()}
        if self.cluster.metadata.keep:
            for kind, later in later_aliases(self.cluster).real_names().items():
                kept = {alias: real for alias, real in later.items() if not is_aliased(real)}
                names[kind] = names.get(kind, {}) | kept
        # A maintainer answers in the names of the twin, so those are translated too.
        real = fleet.node_names(real=True)
        in_twin = {name: real[number] for number, name in fleet.node_names().items()}
        return Account(
            aliased=aliased,
            shown=self._shown(fleet.pools),
            real_names=names | {"twin-node": in_twin},
        )

    def _shown(self, pools: list[Pool]) -> dict[str, list[str]]:
        nodes = self.cluster.nodes
        cards = sum(pool.nodes * pool.gpus_per_node for pool in pools)
        shown: dict[str, set[str | None]] = {
            "fleet size": {f"{len(nodes):,} node(s), {cards:,} card(s)"},
            "models": {pool.product for pool in pools},
            "kubelet versions": {node.info.get("kubeletVersion") for node in nodes},
            "driver versions": {n.labels.get("nvidia.com/cuda.driver-version.full") for n in nodes},
            "zones": {node.labels.get(ZONE) for node in nodes},
            "instance types": {node.labels.get(INSTANCE_TYPE) for node in nodes},
            "capture time": {self.cluster.metadata.captured_at},
            "usage": {
                "requests per node, allocated devices" if self.cluster.metadata.usage else None
            },
            "whatever matches --keep": set(self.cluster.metadata.keep),
        }
        listed = {topic: sorted(filter(None, values)) for topic, values in shown.items()}
        return {topic: values for topic, values in listed.items() if values}

    def strings(self) -> list[str]:
        """Every distinct key and text value in the file."""
        snapshot = self.snapshot()
        found = set(_strings(msgspec.to_builtins(snapshot.metadata)))
        for row in snapshot.rows:
            found.update(row[:3], _strings(msgspec.json.decode(row.object)))
        return sorted(filter(None, found))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _strings(item)
