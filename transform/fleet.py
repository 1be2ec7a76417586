"""Stage two, end to end: redact first, infer second."""

import fnmatch
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, gap_findings, note, one_per_pool_and_code, warning
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.cluster.objects import Cluster, Node
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.inference.database import Database
from ghostgpu.transform.inference.inputs import providers
from ghostgpu.transform.privacy.aliases import Aliases
from ghostgpu.transform.privacy.redaction import redact_clusters


class Mig(msgspec.Struct):
    strategy: str
    basis: str
    instances: dict[str, int]
    cards: list[dict[str, int]] | None
    whole_cards: int
    placements: list[list[dict[str, Any]]] | None
    memory_slices: int | None


class Pool(msgspec.Struct):
    """The nodes of one GPU shape. The fields are those of `inspect --format json`."""

    name: str
    nodes: int
    vendor: str | None
    product: str | None
    card_id: str | None
    memory_mib: int | None
    compute_capability: str | None
    architecture: str | None
    gpus_per_node: int
    gpus_per_node_basis: str
    sharing: str | None
    replicas: int | None
    sharing_renamed: bool
    partition_mode: str | None
    mig: Mig | None
    device_plugin: bool
    dra: bool
    numa: dict[str, int]
    nvlink_groups: list[int]
    nvlink_domains: list[int]
    zones: list[str]


@dataclass
class Fleet:
    """A redacted cluster and what was inferred about it. `pools` and `findings` are public."""

    pools: list[Pool]
    findings: list[Finding]
    cluster: Cluster
    members: dict[str, list[Node]]
    database: Database
    aliases: Aliases

    def node_names(self, *, real: bool = False) -> dict[int, str]:
        """By a node's number in SQL: its name in the twin, or in the source."""
        if real:
            sources = {alias: name for name, alias in self.aliases.table["node"].items()}
            return {number: sources[node.name] for number, node in enumerate(self.cluster.nodes)}
        numbers = {node.name: number for number, node in enumerate(self.cluster.nodes)}
        return {
            numbers[node.name]: twin_name(pool, index)
            for pool, nodes in self.members.items()
            for index, node in enumerate(nodes)
        }


def twin_name(pool: str, index: int) -> str:
    return f"{pool}-{index}"


@contextmanager
def paused_gc() -> Iterator[None]:
    """A fleet is millions of small objects with no cycles; collecting them only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load_fleet(
    snapshot: Snapshot,
    *,
    keep: Sequence[str] = (),
    all_nodes: bool = False,
    gpus_per_node: int | None = None,
) -> Fleet:
    """Redact a snapshot and group its nodes into pools."""
    with paused_gc():
        cluster, aliases, findings = redacted_cluster(snapshot, keep)
        fleet = infer(cluster, aliases, all_nodes=all_nodes, gpus_per_node=gpus_per_node)
    if not fleet.pools:
        raise _no_pools(cluster, findings)
    fleet.findings = one_per_pool_and_code(fleet.findings + findings)
    return fleet


def redacted_cluster(
    snapshot: Snapshot, keep: Sequence[str]
) -> tuple[Cluster, Aliases, list[Finding]]:
    source = read_cluster(snapshot)
    given = source.metadata
    [cluster], aliases = redact_clusters([source], keep)
    findings = gap_findings(cluster.metadata.gaps)
    if given.redacted and set(keep) - set(given.keep):
        message = (
            "The input is already redacted, so --keep can restore nothing. Use the raw snapshot."
        )
        findings.append(warning("keep-too-late", message))
    elif set(given.keep) - set(keep):
        message = "The input was redacted with --keep. Pass the same globs to leave those names."
        findings.append(note("keep-not-repeated", message))
    unused = sum(not fnmatch.filter(aliases.kept, glob) for glob in keep)
    if unused and not given.redacted:
        message = f"{unused} --keep glob(s) match no name. A glob matches a whole name: 'a.io/*'."
        findings.append(note("keep-unmatched", message))
    return cluster, aliases, findings


def infer(
    cluster: Cluster, aliases: Aliases, *, all_nodes: bool, gpus_per_node: int | None = None
) -> Fleet:
    database = Database(providers(cluster, gpus_per_node=gpus_per_node, all_nodes=all_nodes))
    rows = database.rows("pool_facts")
    return Fleet(
        pools=msgspec.convert(rows, list[Pool]),
        findings=msgspec.convert(database.rows("pool_findings"), list[Finding]),
        cluster=cluster,
        members={row["name"]: [cluster.nodes[number] for number in row["members"]] for row in rows},
        database=database,
        aliases=aliases,
    )


def _no_pools(cluster: Cluster, findings: list[Finding]) -> GhostgpuError:
    reasons = "".join(f" {finding.message}" for finding in findings)
    if not cluster.nodes:
        return GhostgpuError(
            f"no GPU nodes: the input holds no Nodes at all.{reasons}",
            "Check the context and any -l selector, or dump with `kubectl get nodes -o json`.",
        )
    return GhostgpuError(
        f"no GPU nodes: none of the {len(cluster.nodes)} node(s) shows an accelerator "
        f"in its labels, capacity or ResourceSlices.{reasons}",
        "Check that this is the right cluster, or pass --all-nodes to take them anyway.",
    )
