"""Selectors, redacted so that they go on selecting the same objects."""

import operator
import re
from collections.abc import Iterable

from ghostgpu.transform.cluster.objects import HOSTNAME, NodeSelector, Requirement, Term
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.policy import Policy

_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *_COMPARISONS)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def node_selector(selector: NodeSelector | None, policy: Policy) -> NodeSelector | None:
    return selector and rebuilt(
        selector,
        node_selector_terms=[node_term(term, policy) for term in selector.node_selector_terms],
    )


def node_term(term: Term, policy: Policy) -> Term:
    on_labels = _legal(term.match_expressions, _OPERATORS, policy)
    on_name = _legal(term.match_fields, ("In", "NotIn"), policy)
    return rebuilt(
        term,
        match_expressions=[new for old in on_labels for new in _on_node_label(old, policy)],
        match_fields=[
            _with(old, "metadata.name", old.operator, map(policy.node_name, old.values))
            for old in on_name
        ],
    )


def _legal(
    requirements: list[Requirement], operators: tuple[str, ...], policy: Policy
) -> Iterable[Requirement]:
    for requirement in requirements:
        if requirement.operator in operators:
            yield requirement
        else:
            policy.malformed()


def _with(old: Requirement, key: str, how: str, values: Iterable[str] = ()) -> Requirement:
    return rebuilt(old, key=key, operator=how, values=list(values))


def host(name: str, policy: Policy) -> str:
    """Redaction gives every node's hostname label the alias of the node."""
    node = policy.index.node_of_host.get(name)
    return policy.node_name(node) if node else policy.alias("value", name)


def _on_node_label(old: Requirement, policy: Policy) -> list[Requirement]:
    if old.key == HOSTNAME:
        return [_with(old, HOSTNAME, old.operator, (host(name, policy) for name in old.values))]
    key, how, values = policy.key(old.key), old.operator, old.values
    is_integer = keep_list.labels().form_of(old.key) in ("int", "version_part")
    if how in _COMPARISONS and not is_integer and old.key not in policy.keep:
        # An alias is no number, so name the values that passed the comparison.
        how, values = "In", _values_passing(old, policy)
        if not values:
            return [_with(old, key, "Exists"), _with(old, key, "DoesNotExist")]
    pairs = filter(None, (policy.label(old.key, value) for value in values))
    return [_with(old, key, how, (value for _, value in pairs))]


def _values_passing(comparison: Requirement, policy: Policy) -> list[str]:
    if len(comparison.values) != 1 or not _INTEGER.fullmatch(bound := comparison.values[0]):
        return []
    numbers = filter(_INTEGER.fullmatch, policy.index.label_values.get(comparison.key, ()))
    passes = _COMPARISONS[comparison.operator]
    return sorted(number for number in numbers if passes(int(number), int(bound)))
