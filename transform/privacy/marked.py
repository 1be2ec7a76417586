"""What redaction does for each mark. A kind's declaration says which fields have which."""

from collections.abc import Callable
from typing import Any

from ghostgpu.snapshot.errors import unredactable
from ghostgpu.snapshot.model import marks, phrases
from ghostgpu.snapshot.model.marks import Mark, Rule
from ghostgpu.transform.privacy import cel, selectors, words
from ghostgpu.transform.privacy.claim_rules import redacted_requests, request_name
from ghostgpu.transform.privacy.fleet_rules import capacity_amounts, device_rules, own_labels
from ghostgpu.transform.privacy.keep_list import rules
from ghostgpu.transform.privacy.policy import Policy
from ghostgpu.transform.privacy.registrations import redact_registration


def _name(given: str, policy: Policy, family: str, listed: str) -> str:
    return policy.name(f"names.{listed}", family, given) if listed else policy.alias(family, given)


def _node_labels(given: dict[str, str], policy: Policy) -> dict[str, str]:
    return dict(sorted(selectors.node_label(*label, policy) for label in given.items()))


def _address(given: str, policy: Policy) -> str:
    return given if given in rules("names.addresses") else policy.alias("address", given)


RULES: dict[str, Callable[..., Any]] = {
    "dropped": lambda given, _: type(given)(),
    "one_of": lambda given, policy, allowed: policy.one_of(given, allowed),
    "name": _name,
    "namespace": lambda given, policy: policy.namespace(given),
    "address": _address,
    "order": lambda given, policy, of: policy.index.orders[of][given],
    "quantities": lambda given, policy: policy.each(given, policy.resource),
    "labels": lambda given, policy: policy.each(given, policy.workload_label),
    "label_selector": selectors.label_selector,
    "tolerations": selectors.tolerations,
    "node": lambda given, policy: policy.node_name(given),
    "node_key": lambda given, policy: policy.key(given),
    "node_labels": _node_labels,
    "node_selector": selectors.node_selector,
    "node_term": selectors.node_term,
    "own_labels": own_labels,
    "registrations": lambda given, policy: {
        key: safe
        for key, text in sorted(given.items())
        if (safe := redact_registration(text, policy)) is not None
    },
    "taints": lambda given, policy: sorted(filter(None, map(policy.taint, given))),
    "node_info": lambda given, policy: policy.each(given, policy.node_info),
    "features": lambda given, policy: sorted(set(map(policy.feature, given))),
    "slice_pool_name": lambda given, policy: policy.slice_pool(given),
    "reason": lambda given, _: given if given in rules("names.reasons") else phrases.OTHER,
    "counted_phrases": words.counted_phrases,
    "request_name": request_name,
    "attribute_name": cel.full_attribute_name,
    "claim_requests": lambda claim, policy: redacted_requests(claim, policy)[0],
    "claim_withheld": lambda claim, policy: redacted_requests(claim, policy)[1],
    "driver": lambda given, policy: policy.driver(given),
    "slice_pool": lambda held, policy: policy.slice_pool(held.slice_pool),
    "device": lambda held, policy: policy.device_name(held.driver, held.device),
    "consumed": lambda held, policy: capacity_amounts(held.consumed, held.driver, policy),
}


def redactor(policy: Policy, own: Mark | None = None, driver: str = "") -> Rule:
    """For the structs of one kind, whose name has the mark `own`, or for one driver's slices."""

    def choose(mark: Mark) -> Rule | None:
        if mark == marks.KEPT:
            return None
        name, arguments, _ = (own if mark == marks.OWN else None) or mark
        if name not in known:
            raise unredactable(f"the mark {name} has no rule")
        rule = known[name]
        return lambda given: rule(given, policy, *arguments)

    redact = marks.rewriter(choose)
    known = RULES | device_rules(driver, policy, redact)
    return redact
