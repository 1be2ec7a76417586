"""What a rule is. `rules/` has a file of them for each family of causes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ghostgpu.transform.causes.answers import Basis
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import Kubectl
from ghostgpu.transform.causes.evidence import Remark
from ghostgpu.transform.causes.fixes import FixMaker
from ghostgpu.transform.workloads.owners import Named

Gate = Literal["admission", "queue", "scheduler", "node"]
ANY_NODE = frozenset({"scheduler", "node"})
"""What a rule explains if no node is tried until its cause has gone."""


class Explanation(NamedTuple):
    """`advice` and `command` are the next step. With no `advice`, it is that of the rule.

    The report shows every Warning but those that a cause `cites`.
    """

    summary: str
    objects: Sequence[Named] = ()
    basis: Basis = "observed"
    advice: str = ""
    command: Kubectl | None = None
    cites: Sequence[Remark] = ()


Check = Callable[[Subject, Case], Iterable[Explanation]]


@dataclass(frozen=True, eq=False)
class Rule:
    """The manual's row for it has the docstring of its `check`, and its `advice`.

    `explains` has the codes and gates whose causes follow from this one, and so are told after it.
    One that `is_last_resort` is tried only where no other has found a cause.
    """

    code: str
    check: Check
    gate: Gate
    advice: str
    explains: Collection[str] = ()
    fixes: Sequence[FixMaker] = ()
    is_last_resort: bool = False

    def goes_before(self, other: "Rule") -> bool:
        def explains(first: Rule, second: Rule) -> bool:
            return second.code in first.explains or second.gate in first.explains

        return explains(self, other) and not explains(other, self)


RULES: list[Rule] = []
"""In the order of their files and, within a file, of their functions."""


def rule(
    code: str,
    *,
    gate: Gate,
    advice: str,
    explains: Collection[str] = (),
    fixes: Sequence[FixMaker] = (),
    is_last_resort: bool = False,
) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES.append(Rule(code, check, gate, advice, explains, fixes, is_last_resort))
        return check

    return register


class Found(NamedTuple):
    rule: Rule
    subject: Subject
    explanation: Explanation


def causes_of(subject: Subject, case: Case) -> list[Found]:
    def tried(rules: Iterable[Rule]) -> list[Found]:
        return [Found(each, subject, told) for each in rules for told in each.check(subject, case)]

    usual = tried(each for each in RULES if not each.is_last_resort)
    return usual or tried(each for each in RULES if each.is_last_resort)[:1]


def deepest_first(causes: list[Found]) -> list[Found]:
    """In the order of the rules, but each before the causes that it explains."""
    ordered: list[Found] = []
    for found in sorted(causes, key=lambda each: RULES.index(each.rule)):
        later = (n for n, each in enumerate(ordered) if found.rule.goes_before(each.rule))
        ordered.insert(next(later, len(ordered)), found)
    return ordered
