"""Selectors that name nodes, after the nodes have been renamed or copied."""

from msgspec.structs import replace

from ghostgpu.snapshot.model import marks
from ghostgpu.snapshot.structs import NodeSelector, Requirement, Term
from ghostgpu.transform.cluster.objects import HOSTNAME

Names = dict[str, list[str]]
"""From a node's old name to its new ones."""


def node_renamer(names: Names, **more: marks.Rule) -> marks.Rule:
    """For any stored struct. `more` has the rules for other marks, by name."""

    def node(name: str) -> str:
        return names.get(name, [name])[0]

    rules: dict[str, marks.Rule] = {
        marks.NODE.rule: node,
        marks.NODE_LABELS.rule: lambda labels: {
            key: node(value) if key == HOSTNAME else value for key, value in labels.items()
        },
        marks.NODE_SELECTOR.rule: lambda selector: NodeSelector(
            [_term(term, names) for term in selector.node_selector_terms]
        ),
        marks.NODE_TERM.rule: lambda term: _term(term, names),
        "label_values": lambda among: (
            list(map(node, among.values)) if among.key == HOSTNAME else among.values
        ),
        **more,
    }
    return marks.rewriter(lambda mark: rules.get(mark.rule))


def _term(term: Term, names: Names) -> Term:
    def renamed(requirement: Requirement) -> Requirement:
        if requirement.key not in (HOSTNAME, "metadata.name"):
            return requirement
        # A field requirement takes exactly one value.
        most = None if requirement.key == HOSTNAME else 1
        values = [new for old in requirement.values for new in names.get(old, [old])[:most]]
        return replace(requirement, values=values)

    return Term(list(map(renamed, term.match_expressions)), list(map(renamed, term.match_fields)))
