"""The structs that the fleet and its workloads have in common."""

import msgspec


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Value(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """Hashable, so that a fleet's many equal values are decided and written once."""


class Requirement(Fields):
    key: str
    operator: str
    values: list[str] = []


class Term(Fields):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeSelector(Fields):
    node_selector_terms: list[Term] = []
