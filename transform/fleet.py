"""Stage two, end to end: redact first, infer second."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, gap_findings, one_per_pool_and_code
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.transform.cluster.objects import Cluster, Node
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.collector import paused_gc
from ghostgpu.transform.inference.database import Database
from ghostgpu.transform.inference.inputs import open_database
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.aliases import Aliases
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.redaction import redact_clusters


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
            sources = self.aliases.real_names()["node"]
            return {number: sources[node.name] for number, node in enumerate(self.cluster.nodes)}
        numbers = {node.name: number for number, node in enumerate(self.cluster.nodes)}
        return {
            numbers[node.name]: twin_name(pool, index)
            for pool, nodes in self.members.items()
            for index, node in enumerate(nodes)
        }


def twin_name(pool: str, index: int) -> str:
    return f"{pool}-{index}"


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
    source, globs = read_cluster(snapshot), Globs(keep)
    given = source.metadata
    [cluster], aliases = redact_clusters([source], globs)
    return cluster, aliases, gap_findings(cluster.metadata.gaps) + globs.findings(given)


def infer(
    cluster: Cluster, aliases: Aliases, *, all_nodes: bool, gpus_per_node: int | None = None
) -> Fleet:
    database = open_database(cluster, gpus_per_node=gpus_per_node, all_nodes=all_nodes)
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
