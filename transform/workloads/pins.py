"""Selectors that name nodes, after the nodes have been renamed or copied."""

from msgspec.structs import replace

from ghostgpu.snapshot.model import marks
from ghostgpu.snapshot.structs import NodeSelector, Requirement, Term
from ghostgpu.transform.cluster.objects import HOSTNAME

Names = dict[str, list[str]]
"""From a node's old name to its new ones."""


def node_renamer(names: Names, hosts: Names | None = None, **more: marks.Rule) -> marks.Rule:
    """For any stored struct. `more` has the rules for other marks, by name.

    `hosts` has the hostname labels that are not to be the node's new name.
    """
    by_key = {"metadata.name": names, HOSTNAME: names | (hosts or {})}

    def first(key: str, name: str) -> str:
        return by_key[key].get(name, [name])[0] if key in by_key else name

    rules: dict[str, marks.Rule] = {
        marks.NODE.rule: lambda name: names.get(name, [name])[0],
        marks.NODE_LABELS.rule: lambda labels: {k: first(k, v) for k, v in labels.items()},
        marks.NODE_SELECTOR.rule: lambda selector: NodeSelector(
            [_term(term, by_key) for term in selector.node_selector_terms]
        ),
        marks.NODE_TERM.rule: lambda term: _term(term, by_key),
        "label_values": lambda among: [first(among.key, value) for value in among.values],
        **more,
    }
    return marks.rewriter(lambda mark: rules.get(mark.rule))


def _term(term: Term, by_key: dict[str, Names]) -> Term:
    def renamed(requirement: Requirement) -> Requirement:
        if (names := by_key.get(requirement.key)) is None:
            return requirement
        # A field requirement takes exactly one value.
        most = None if requirement.key == HOSTNAME else 1
        values = [new for old in requirement.values for new in names.get(old, [old])[:most]]
        return replace(requirement, values=values)

    return Term(list(map(renamed, term.match_expressions)), list(map(renamed, term.match_fields)))
