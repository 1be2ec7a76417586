"""Other programs' messages, of which only known phrases survive."""

from collections import Counter
from collections.abc import Callable

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.structs import Taint
from ghostgpu.transform.privacy.claim_rules import request_name
from ghostgpu.transform.privacy.fleet_rules import class_name
from ghostgpu.transform.privacy.policy import Policy


def counted_phrases(given: Pod, policy: Policy) -> dict[str, int]:
    if not (given.message or given.reasons):
        return {}

    def taint(text: str) -> str:
        key, _, value = text.partition(": ")
        safe = policy.taint(Taint(key or phrases.OTHER, value, "NoSchedule"))
        return f"{safe.key}: {safe.value}" if safe else ""

    def within_namespace(kind: str) -> Callable[[str], str]:
        def both(text: str) -> str:
            space, slash, name = text.rpartition("/")
            return (slash and policy.namespace(space) + slash) + policy.alias(kind, name)

        return both

    names: dict[str, Callable[[str], str]] = {
        "resource": policy.resource_name,
        "class": lambda name: class_name(name, policy),
        "request": lambda name: request_name(name, policy),
        "name": lambda name: policy.alias("value", name),
        "claim": within_namespace("claim"),
        "pod": within_namespace("pod"),
        "taint": taint,
    }
    said = given.reasons
    if given.message and given.reason != phrases.GATED:
        said = phrases.counted_phrases(given.message)
    safe: Counter[str] = Counter()
    for phrase, count in said.items():
        safe[phrases.scheduler_phrase(phrase).renamed(lambda kind, text: names[kind](text))] += (
            count
        )
    return dict(sorted(safe.items()))
