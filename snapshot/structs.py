"""The structs that the fleet and its workloads have in common."""

import re

import msgspec

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Value(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """Hashable, so that a fleet's many equal values are decided and written once."""


class Requirement(Fields):
    key: str
    operator: str
    values: list[str] = []

    def is_met_by(self, labels: dict[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("Gt", "Lt"):
            numbers = [value or "", *self.values]
            if len(numbers) != 2 or not all(map(_INTEGER.fullmatch, numbers)):
                return False
            own, bound = map(int, numbers)
            return own > bound if self.operator == "Gt" else own < bound
        is_there = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return is_there == (self.operator in ("In", "Exists"))


class Term(Fields):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeSelector(Fields):
    node_selector_terms: list[Term] = []


class LabelSelector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def selects(self, labels: dict[str, str]) -> bool:
        is_equal = self.match_labels.items() <= labels.items()
        return is_equal and all(each.is_met_by(labels) for each in self.match_expressions)


class Toleration(Fields):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: "Taint") -> bool:
        is_for = self.key in ("", taint.key) and self.effect in ("", taint.effect)
        return is_for and (self.operator == "Exists" or self.value == taint.value)


class Taint(Value, frozen=True, order=True):
    key: str
    value: str = ""
    effect: str = ""

    @property
    def text(self) -> str:
        """As `kubectl taint` spells it."""
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"
