"""Stage two, end to end: redact first, infer second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.findings import Finding, gap_findings, note, one_per_pool_and_code
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.wording import some
from ghostgpu.snapshot.workloads.objects import Key, Pod
from ghostgpu.transform.cluster.objects import Cluster, Node
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.collector import paused_gc
from ghostgpu.transform.inference.database import Database, engine
from ghostgpu.transform.inference.inputs import open_database
from ghostgpu.transform.inference.pools import Pool
from ghostgpu.transform.privacy.aliases import Aliases, is_aliased
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.redaction import redact_clusters, redact_with_question
from ghostgpu.transform.workloads import questions
from ghostgpu.transform.workloads.pins import with_nodes_renamed


@dataclass
class Redacted:
    """`asked` are the pods that came from a workload file."""

    cluster: Cluster
    aliases: Aliases = field(default_factory=Aliases)
    findings: list[Finding] = field(default_factory=list)
    asked: set[Key] = field(default_factory=set)


@dataclass
class Fleet:
    """A redacted cluster and what was inferred about it. `pools` and `findings` are public."""

    pools: list[Pool]
    findings: list[Finding]
    cluster: Cluster
    members: dict[str, list[Node]]
    database: Database
    aliases: Aliases
    asked: set[Key]

    @cached_property
    def twin_names(self) -> dict[str, str]:
        """By a node's alias."""
        names: dict[str, str] = {}
        for pool, nodes in self.members.items():
            own = [node.twin_index for node in nodes if node.twin_index is not None]
            numbers = own if len(set(own)) == len(nodes) else range(len(nodes))
            names |= {node.name: twin_name(pool, n) for node, n in zip(nodes, numbers, strict=True)}
        return names

    def without_plain_nodes(self) -> "Fleet":
        pools = [
            pool for pool in self.pools if pool.vendor or pool.gpus_per_node or pool.unknown_devices
        ]
        return replace(self, pools=pools, members={p.name: self.members[p.name] for p in pools})

    def names(self, kind: str, *, real: bool) -> Callable[[str], str]:
        """From an alias of this kind to what a report shows for it."""
        table = self.twin_names if kind == "node" else {}
        if real:
            table = {alias: name for name, alias in self.aliases.of_kind(kind).items()}
        return lambda alias: table.get(alias, alias)

    def node_names(self, *, real: bool = False) -> dict[int, str]:
        """By a node's number in SQL: its name in the twin, or in the source."""
        shown = self.names("node", real=real)
        return {number: shown(node.name) for number, node in enumerate(self.cluster.nodes)}

    @property
    def questions(self) -> list[Pod]:
        """The pods of the workload file, or else the case's Pending ones."""
        pending = (pod for pod in self.cluster.pods if pod.is_pending)
        return questions.in_queue_order(p for p in pending if p.key in self.asked or not self.asked)

    def require_questions(self, way_out: str) -> None:
        if not self.questions:
            is_case = self.cluster.metadata.workloads
            raise GhostgpuError(
                f"nothing to ask: the input holds no {'Pending pod' if is_case else 'workloads'}."
                + " A pod that already has a node is past the scheduler." * is_case,
                f"{way_out}, or take the snapshot with --workloads while a pod is Pending.",
            )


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
        redacted = redacted_cluster(snapshot, keep)
        return _with_pools(infer(redacted, all_nodes=all_nodes, gpus_per_node=gpus_per_node))


def load_case(snapshot: Snapshot, question: Snapshot | None, keep: Sequence[str]) -> Fleet:
    """With every node, since a scheduler counts them all."""
    with paused_gc():
        fleet = _with_pools(infer(redacted_cluster(snapshot, keep, question), all_nodes=True))
    if fleet.asked:
        # Reports give nodes their names in the twin, so a workload may pin itself by one.
        values = fleet.aliases.of_kind("value")
        meant = {values[name]: [node] for node, name in fleet.twin_names.items() if name in values}
        for pod in fleet.questions if meant else ():
            pod.spec = with_nodes_renamed(pod.spec, meant)
    return fleet


def redacted_cluster(
    snapshot: Snapshot, keep: Sequence[str], question: Snapshot | None = None
) -> Redacted:
    engine()
    source, globs = read_cluster(snapshot), Globs(keep)
    given, findings, asked = source.metadata, [], set()
    if question is None:
        [cluster], aliases = redact_clusters([source], globs)
    else:
        workloads = read_cluster(question)
        findings = questions.admit(workloads, source)
        (cluster, workloads), aliases = redact_with_question(source, workloads, globs)
        questions.add_question(cluster, workloads)
        asked = {pod.key for pod in workloads.pods}
    findings += gap_findings(cluster.metadata.gaps) + globs.findings(given)
    return Redacted(cluster, aliases, findings + questions.withheld_findings(cluster), asked)


def aliased_names(cluster: Cluster) -> list[Finding]:
    """The note for those who will submit workloads of their own."""
    names = {name for node in cluster.nodes for name in node.capacity}
    names |= {piece.driver for piece in cluster.slices} | {each.name for each in cluster.classes}
    aliased = sorted(filter(is_aliased, names))
    message = (
        f"Some resources, drivers or classes go by aliases: {some(aliased, 3)}. A workload that "
        "names one needs the alias, or `--keep NAME` with the raw input."
    )
    return [note("names-aliased", message)] if aliased else []


def infer(redacted: Redacted, *, all_nodes: bool, gpus_per_node: int | None = None) -> Fleet:
    cluster = redacted.cluster
    database = open_database(cluster, gpus_per_node=gpus_per_node, all_nodes=all_nodes)
    rows = database.rows("pool_facts")
    findings = msgspec.convert(database.rows("pool_findings"), list[Finding])
    return Fleet(
        pools=msgspec.convert(rows, list[Pool]),
        findings=one_per_pool_and_code(findings + redacted.findings),
        cluster=cluster,
        members={
            row["name"]: sorted((cluster.nodes[number] for number in row["members"]), key=_in_twin)
            for row in rows
        },
        database=database,
        aliases=redacted.aliases,
        asked=redacted.asked,
    )


def _in_twin(node: Node) -> int:
    return node.twin_index or 0


def _with_pools(fleet: Fleet) -> Fleet:
    if fleet.pools:
        return fleet
    reasons = "".join(f" {finding.message}" for finding in fleet.findings)
    if not fleet.cluster.nodes:
        raise GhostgpuError(
            f"no GPU nodes: the input holds no Nodes at all.{reasons}",
            "Check the context and any -l selector, or dump with `kubectl get nodes -o json`.",
        )
    raise GhostgpuError(
        f"no GPU nodes: none of the {len(fleet.cluster.nodes)} node(s) shows an accelerator "
        f"in its labels, capacity or ResourceSlices.{reasons}",
        "Check that this is the right cluster, or pass --all-nodes to take them anyway.",
    )
