"""Selectors that name nodes, after the nodes have been renamed or copied."""

from msgspec.structs import replace

from ghostgpu.snapshot.structs import NodeSelector, Requirement, Term
from ghostgpu.snapshot.workloads.objects import NodeAffinity, PodSpec, PreferredNodes
from ghostgpu.transform.cluster.objects import HOSTNAME

Names = dict[str, list[str]]
"""From a node's old name to its new ones."""


def selector_renamed(selector: NodeSelector | None, names: Names) -> NodeSelector | None:
    return selector and NodeSelector([_term(term, names) for term in selector.node_selector_terms])


def with_nodes_renamed(spec: PodSpec, names: Names) -> PodSpec:
    if host := spec.node_selector.get(HOSTNAME):
        selector = spec.node_selector | {HOSTNAME: names.get(host, [host])[0]}
        spec = replace(spec, node_selector=selector)
    if spec.affinity and (old := spec.affinity.node_affinity):
        new = NodeAffinity(
            selector_renamed(old.required, names),
            [PreferredNodes(each.weight, _term(each.preference, names)) for each in old.preferred],
        )
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=new))
    return spec


def _term(term: Term, names: Names) -> Term:
    def renamed(requirement: Requirement) -> Requirement:
        if requirement.key not in (HOSTNAME, "metadata.name"):
            return requirement
        # A field requirement takes exactly one value.
        most = None if requirement.key == HOSTNAME else 1
        values = [new for old in requirement.values for new in names.get(old, [old])[:most]]
        return replace(requirement, values=values)

    return Term(list(map(renamed, term.match_expressions)), list(map(renamed, term.match_fields)))
