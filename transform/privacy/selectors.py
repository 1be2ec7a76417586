"""Selectors, redacted so that they go on selecting the same objects."""

from collections.abc import Callable, Iterable, Iterator

from ghostgpu.snapshot.structs import (
    LabelSelector,
    NodeSelector,
    Requirement,
    Taint,
    Term,
    Toleration,
)
from ghostgpu.transform.cluster.objects import HOSTNAME
from ghostgpu.transform.hardware.tables import cards
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.policy import EFFECTS, Policy

_LabelRule = Callable[[str, str], tuple[str, str]]
_COMPARISONS = ("Gt", "Lt")
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_OPERATORS = (*_SET_OPERATORS, *_COMPARISONS)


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


def node_label(key: str, value: str, policy: Policy) -> tuple[str, str]:
    """A label that a selector asks of a node."""
    if key == HOSTNAME:
        return key, policy.host(value)
    safe_key, safe = policy.label(key, value) or (
        policy.key(key),
        policy.value("private", value, key),
    )
    is_shown = value in policy.index.label_values.get(key, ())
    if safe == value and not is_shown and key not in policy.keep and _is_free_text(key, value):
        safe = policy.value("private", value, key)
    return safe_key, safe


def _is_free_text(key: str, value: str) -> bool:
    """A hardware name is believed when a node gives it, and not when only a selector does."""
    is_listed = any(value in card.products for card in cards().values())
    return bool(value) and keep_list.labels().form_of(key) == "hardware_name" and not is_listed


def _on_node_label(old: Requirement, policy: Policy) -> list[Requirement]:
    key = policy.key(old.key)
    how, values = old.operator, old.values
    if how in _COMPARISONS:
        shown = policy.index.label_values.get(old.key, set())
        if not _stay_numbers(old, shown, policy):
            # An alias is no number, so name the values that passed the comparison.
            how, values = "In", _passing(how, values, shown)
            if not values:
                return [_with(old, key, "Exists"), _with(old, key, "DoesNotExist")]
    return [_with(old, key, how, (node_label(old.key, value, policy)[1] for value in values))]


def _stay_numbers(comparison: Requirement, shown: set[str], policy: Policy) -> bool:
    form = keep_list.labels().form_of(comparison.key)
    numbers = [*comparison.values, *filter(str.isdecimal, shown)]
    is_generic = form in ("int", "version_part") and all(
        keep_list.has_form(number, form) for number in numbers
    )
    return comparison.key != HOSTNAME and (comparison.key in policy.keep or is_generic)


def _passing(how: str, bounds: list[str], values: set[str]) -> list[str]:
    comparison = Requirement("", how, bounds)
    return sorted(value for value in values if comparison.is_met_by({"": value}))


def label_selector(
    selector: LabelSelector | None, policy: Policy, label: _LabelRule | None = None
) -> LabelSelector | None:
    """Of pods or namespaces, unless the rule for another's `label` is given."""
    label = label or policy.workload_label
    return selector and rebuilt(
        selector,
        match_labels=policy.each(selector.match_labels, label),
        match_expressions=[
            _with(
                old,
                policy.key(old.key),
                old.operator,
                (label(old.key, value)[1] for value in old.values),
            )
            for old in _legal(selector.match_expressions, _SET_OPERATORS, policy)
        ],
    )


def tolerations(given: list[Toleration], policy: Policy) -> list[Toleration]:
    return [new for old in given for new in _toleration(old, policy)]


def _toleration(old: Toleration, policy: Policy) -> Iterator[Toleration]:
    how, effect = old.operator or "Equal", old.effect
    if how not in ("Equal", "Exists", *_COMPARISONS) or (effect and effect not in EFFECTS):
        policy.malformed()
        return
    shown = policy.index.taint_values.get(old.key, set())
    values = [""] if how == "Exists" else [old.value]
    if how in _COMPARISONS:
        how, values = "Equal", _passing(how, values, shown)
    for value in values:
        taint = policy.taint(Taint(old.key, value, "NoSchedule")) if old.key else None
        key, safe = (taint.key, taint.value) if taint else ("", "")
        is_unproven = safe == value and value not in shown and old.key not in policy.keep
        if is_unproven and _is_free_text(old.key, value):
            safe = policy.value("private", value, old.key)
        yield rebuilt(old, key=key, operator=how, value=safe, effect=effect)
