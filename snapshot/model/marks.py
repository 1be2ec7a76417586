"""A mark says what a field means. Redaction and the twin each have their rules for the marks."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import msgspec
from msgspec.structs import astuple

from ghostgpu.snapshot.memo import cache_by

Rule = Callable[[Any], Any]
_Step = tuple[int, Rule]


class Mark(NamedTuple):
    """A rule takes a value that is not empty or, if `is_derived`, the struct that has the field."""

    rule: str
    arguments: tuple[Any, ...] = ()
    is_derived: bool = False


def hook(rule: str, *arguments: Any) -> Mark:
    return Mark(rule, arguments)


def derived(rule: str) -> Mark:
    return Mark(rule, is_derived=True)


def one_of(*words: str) -> Mark:
    return hook("one_of", words)


def name_of(family: str, listed: str = "") -> Mark:
    """Its alias is `family-N`, unless it is in the part of the keep list that `listed` names."""
    return hook("name", family, listed)


KEPT = hook("kept")
DROPPED = hook("dropped")
# A message as it was given, which goes into no file.
VERBATIM = hook("verbatim")
# Many objects hold the very same struct here, and it is rewritten once.
SHARED = hook("shared")
# It stands for the `alias` of the kind.
OWN = hook("own")
NAMESPACE = hook("namespace")
NODE = hook("node")
NODE_KEY = hook("node_key")
NODE_LABELS = hook("node_labels")
NODE_SELECTOR = hook("node_selector")
NODE_TERM = hook("node_term")

Count = Annotated[int, KEPT]
Flag = Annotated[bool, KEPT]
OwnName = Annotated[str, OWN]
NamespaceName = Annotated[str, NAMESPACE]
NodeName = Annotated[str, NODE]
Quantities = Annotated[dict[str, str], hook("quantities")]
Labels = Annotated[dict[str, str], hook("labels")]


class UnmarkedError(TypeError):
    pass


class _Field(NamedTuple):
    """Either `mark` or `struct` says what it holds. `is_plain` is for a text or a number."""

    is_list: bool
    mark: Mark | None
    struct: type | None
    is_plain: bool = False

    @property
    def is_derived(self) -> bool:
        return bool(self.mark and self.mark.is_derived)


@cache
def _fields(struct: type) -> list[_Field]:
    return [
        _field(each.type, f"{struct.__name__}.{each.name}")
        for each in msgspec.structs.fields(struct)
    ]


def _field(declared: Any, where: str, *, is_list: bool = False) -> _Field:
    origin, parts = get_origin(declared), [p for p in get_args(declared) if p is not NoneType]
    if origin is Annotated:
        if parts[-1] == SHARED:
            return _Field(is_list, SHARED, parts[0])
        if parts[-1] != KEPT or {*(get_args(parts[0]) or parts[:1])} <= {
            int,
            float,
            bool,
            NoneType,
        }:
            return _Field(is_list, parts[-1], None, parts[0] in (str, int))
    elif (
        origin in (Union, UnionType, list) and len(parts) == 1 and not (is_list and origin is list)
    ):
        return _field(parts[0], where, is_list=is_list or origin is list)
    elif isinstance(declared, type) and issubclass(declared, msgspec.Struct):
        return _Field(is_list, None, declared)
    raise UnmarkedError(f"{where} has no rule: give it a mark, and keep only numbers as they are")


def marks_in(struct: type, within: tuple[type, ...] = ()) -> Iterator[Mark]:
    """At any depth. It raises for a field that has none."""
    for field in _fields(struct) if struct not in within else ():
        if field.struct:
            yield from marks_in(field.struct, (*within, struct))
        elif field.mark:
            yield field.mark


def rewriter(choose: Callable[[Mark], Rule | None], *, visits_all: bool = False) -> Rule:
    """It gives a copy of a struct in which each field has been through the rule for its mark.

    A rule meets each distinct text or number of a field once.
    """

    def rule_for(field: _Field) -> Rule | None:
        if field.struct is None:
            rule = field.mark and choose(field.mark)
            if rule and field.is_plain and field.mark != OWN and not field.is_derived:
                rule = cache(rule)
        elif visits_all or any(map(choose, marks_in(field.struct))):
            rule = cache_by(id, rewrite) if field.mark == SHARED else rewrite
        else:
            return None
        if rule and field.is_list:
            return lambda items: [item and rule(item) for item in items]
        return rule or None

    @cache
    def steps(struct: type) -> tuple[list[_Step | None], list[_Step]]:
        """By field, that for its value if it has one; and those of the derived fields."""
        of_value: list[_Step | None] = []
        of_whole = []
        for place, field in enumerate(_fields(struct)):
            step = (place, rule) if (rule := rule_for(field)) else None
            of_value.append(None if field.is_derived else step)
            of_whole += [step] if step and field.is_derived else []
        return of_value, of_whole

    def rewrite(given: Any) -> Any:
        struct: type = type(given)
        values = list(astuple(given))
        of_value, of_whole = steps(struct)
        for place, rule in filter(None, compress(of_value, values)):
            values[place] = rule(values[place])
        for place, rule in of_whole:
            values[place] = rule(given)
        return struct(*values)

    return rewrite
