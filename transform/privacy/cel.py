"""Redacts a CEL selector token by token, so that it selects the same devices. It is never parsed.

A name has its alias wherever it stands. A value has one only where it is compared for equality with
an attribute, because no other test gives the same answer for an alias.
"""

import operator
import re
from collections.abc import Iterable
from functools import partial

from ghostgpu.transform.cluster.objects import Attribute
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.index import Occurrence, qualified
from ghostgpu.transform.privacy.keep_list import has_form, rules
from ghostgpu.transform.privacy.policy import Policy

_TEXT = r"""(?:'[^'\\\n]*'|"[^"\\\n]*")"""
_NUMBER = r"-?\d{1,18}(?![\w.])"
_LITERAL = rf"(?:{_TEXT}|{_NUMBER})"
_WORD = r"[A-Za-z_]\w*"
_END = r"(?=\s*(?:&&|\|\||[)?:,]|$))"
_DOMAIN = rf"device\.(?:attributes|capacity)\[{_TEXT}\]"
_TOKEN = re.compile(
    rf"""
      (?P<has>has\(\s*)?
      (?:(?P<before>{_LITERAL})(?P<equals>\s*[=!]=\s*))?
      (?:(?P<driver>device\.driver\b)
        | (?P<domain>{_DOMAIN})(?:(?P<dot>\.\??)(?P<name>{_WORD})|\[(?P<quoted>{_TEXT})\]))
      (?: (?P<equality>\s*[=!]=\s*{_LITERAL}|\s+in\s*\[\s*(?:{_LITERAL}\s*,?\s*)*\]){_END}
        | \s*(?P<order>[<>]=?)\s*(?P<bound>{_NUMBER}){_END})?
    | (?P<member>{_TEXT})\s+in\s+(?:(?P<of_domain>{_DOMAIN})|(?P<of_device>device\.\w+)){_END}
    | (?P<text>{_TEXT}) | (?P<word>{_WORD}) | (?P<joint>&&|\|\|)
    | \d{{1,6}}(?![\w.]) | [-+*%<>=!?:.,()\[\]\s] | (?P<other>.)
    """,
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_BINDING = re.compile(rf"{_TEXT}|cel\.bind\(\s*({_WORD})\s*,\s*({_DOMAIN})\s*,|(?<![\w.])({_WORD})")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SMALL = 10**6


class Unsafe(Exception):
    """`keeps` are the names for --keep that let it through, as they are safe to show.

    Where no attribute is to blame, the expression's owner has to be kept as well.
    """

    def __init__(self, keeps: Iterable[str] = (), *, needs_owner: bool = False) -> None:
        self.keeps = set(keeps)
        self.needs_owner = needs_owner or not self.keeps


def rewritten(expression: str, policy: Policy) -> str:
    rewriter, faults = _Rewriter(policy), []

    def token(found: re.Match[str]) -> str:
        try:
            return rewriter.token(found)
        except Unsafe as unsafe:
            faults.append(unsafe)
            return ""

    safe = _TOKEN.sub(token, _without_bindings(expression))
    if any(each.needs_owner for each in faults):
        raise Unsafe(rewriter.changed, needs_owner=True)
    if faults:
        raise Unsafe(keep for each in faults for keep in each.keeps)
    return safe


def attributes_in(expression: str) -> list[tuple[str, str]]:
    """The domain and bare name of each attribute or capacity that it reads."""
    tokens = (each for each in _TOKEN.finditer(_without_bindings(expression)) if each["domain"])
    return list(map(_domain_and_name, tokens))


def _domain_and_name(token: re.Match[str]) -> tuple[str, str]:
    return token["domain"].partition("[")[2][1:-2], token["name"] or token["quoted"][1:-1]


def is_unchanged(expression: str, policy: Policy) -> bool:
    try:
        return rewritten(expression, policy) == expression
    except Unsafe:
        return False


def _without_bindings(expression: str) -> str:
    """`cel.bind(x, device.attributes['a'], x.b)` becomes `( device.attributes['a'].b)`.

    Comments go too.
    """
    bound: dict[str, str] = {}
    expression = re.sub(rf"({_TEXT})|//.*", lambda found: found[1] or "", expression)

    def inline(token: re.Match[str]) -> str:
        if token[1]:
            bound[token[1]] = token[2]
            return "("
        return bound.get(token[3], token[0])

    return _BINDING.sub(inline, expression)


def attribute_name(domain: str, bare: str, policy: Policy) -> tuple[str, str]:
    """The domain and name under which the redacted devices have it."""
    driver, name = min(policy.index.attributes.get((domain, bare), [_as_absent(domain, bare)]))
    is_kept = policy.keep.has_on_device(driver, name)
    return _split(name if is_kept else policy.attribute_name(driver, name), driver, policy)


def full_attribute_name(name: str, policy: Policy) -> str:
    """For a field that names an attribute as `domain/name`."""
    return name and "/".join(attribute_name(*qualified("", name), policy))


def capacity_name(domain: str, bare: str, policy: Policy) -> tuple[str, str]:
    driver, name = policy.index.capacities.get((domain, bare), _as_absent(domain, bare))
    return _split(policy.capacity_name(driver, name), driver, policy)


def _as_absent(domain: str, bare: str) -> Occurrence:
    return domain, f"{domain}/{bare}"


def _split(name: str, driver: str, policy: Policy) -> tuple[str, str]:
    domain, _, bare = name.rpartition("/")
    return domain or policy.driver(driver), bare


def _is_whole_test(token: re.Match[str]) -> bool:
    """Whether an attribute is compared with a literal, and neither is part of a larger sum."""
    has_literal = token["before"] or token["equality"] or token["order"]
    preceding, following = token.string[: token.start()].rstrip(), token.string[token.end() :]
    return bool(has_literal and preceding[-1:] in "&|(?:," and re.match(_END, following))


def _like(quoted: str, text: str) -> str:
    return quoted[0] + text + quoted[0]


class _Rewriter:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        # These two hold from an attribute to the end of its clause.
        self._is_kept = False
        self._keep: list[str] = []
        # What would have to be kept, for the expression to mean the same if it were left as it is.
        self.changed: set[str] = set()

    def token(self, token: re.Match[str]) -> str:
        if token["driver"] or token["domain"]:
            return (token["has"] or "") + self._comparison(token)
        if token["member"]:
            return self._membership(token)
        if token["joint"]:
            self._is_kept, self._keep = False, []
        text, word = token["text"], token["word"]
        is_word = not word or word in keep_list.table()["cel"]["words"].split()
        if not is_word or token["other"]:
            raise Unsafe
        # A number with dots in it could as well be the start of an address.
        is_amount = token.string[: token.start()].rstrip().endswith(("quantity(", "semver("))
        is_amount = is_amount and has_form((text or "")[1:-1], "quantity")
        if text and not (self._is_kept or is_amount or self._is_generic(text[1:-1])):
            raise Unsafe(self._keep)
        return token[0]

    def _is_generic(self, text: str) -> bool:
        forms = keep_list.table()["cel"]["literals"]
        return (
            not text
            or text in rules("names.drivers", "names.domains")
            or any(has_form(text, form) for form in forms)
            or keep_list.is_card_pattern(text)
        )

    def _field(self, domain: str, bare: str) -> tuple[str, str]:
        """From `device.attributes['a']` and a name in it, to the same once redacted."""
        section, _, quoted = domain[:-1].partition("[")
        rename = capacity_name if section.endswith("capacity") else attribute_name
        safe_domain, safe = rename(quoted[1:-1], bare, self._policy)
        return f"{section}[{_like(quoted, safe_domain)}]", safe

    def _membership(self, token: re.Match[str]) -> str:
        member = token["member"]
        if token["of_domain"]:
            domain, name = self._field(token["of_domain"], member[1:-1])
            return f"{_like(member, name)} in {domain}"
        if token["of_device"] not in ("device.attributes", "device.capacity"):
            raise Unsafe
        return f"{_like(member, self._domain(member[1:-1]))} in {token['of_device']}"

    def _domain(self, name: str) -> str:
        return name if name in rules("names.domains") else self._policy.driver(name)

    def _comparison(self, token: re.Match[str]) -> str:
        values: _Values
        if token["driver"]:
            field, values = token["driver"], _Drivers(self._policy)
        else:
            real_domain, bare = _domain_and_name(token)
            domain, name = self._field(token["domain"], bare)
            step = token["dot"] + name if token["name"] else f"[{_like(token['quoted'], name)}]"
            field = domain + step
            values = _Attribute(
                real_domain, bare, (domain.partition("[")[2][1:-2], name), self._policy
            )
        self._is_kept, self._keep = values.is_kept, values.keep
        self.changed.update(values.changed)
        literal = partial(self._literal, values)
        before = token["before"] and literal(token["before"]) + token["equals"]
        test = re.sub(_LITERAL, lambda each: literal(each[0]), token["equality"] or "")
        if token["order"]:
            test = _ordered(values, token["order"], int(token["bound"]))
        if not (_is_whole_test(token) or token["has"]):
            given = token["before"] and token["before"] + token["equals"], token["equality"] or ""
            is_same = (before, test) == given or (token["order"] and values.are_plain_numbers)
            if not (is_same and values.are_unchanged()):
                raise Unsafe(self._keep)
        return (before or "") + field + test

    def _literal(self, values: "_Values", literal: str) -> str:
        if values.is_kept:
            return literal
        if literal[0] not in "'\"":
            return str(values.number(int(literal)))
        text = literal[1:-1]
        safe = values.text(text)
        if safe == text and not (values.is_shown(text) or self._is_generic(text)):
            safe = self._policy.alias("value", text)
        return _like(literal, safe)


def _ordered(values: "_Values", order: str, bound: int) -> str:
    if values.is_kept or (abs(bound) < _SMALL and values.are_plain_numbers):
        return f" {order} {bound}"
    passing = (values.number(each) for each in values.numbers if _ORDERS[order](each, bound))
    return f" in [{', '.join(map(str, passing))}]"


class _Drivers:
    """What `device.driver` may be."""

    is_kept = are_plain_numbers = False
    keep: list[str] = []
    numbers: list[int] = []

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.changed = {policy.driver(each) for each in policy.index.drivers} - policy.index.drivers

    def are_unchanged(self) -> bool:
        return all(self.text(driver) == driver for driver in self._policy.index.drivers)

    def is_shown(self, text: str) -> bool:
        return True

    def text(self, text: str) -> str:
        return self._policy.driver(text)

    def number(self, number: int) -> int:
        return 0


class _Attribute:
    """What one attribute or capacity may be, before and after redaction."""

    def __init__(self, domain: str, bare: str, name: tuple[str, str], policy: Policy) -> None:
        """`name` is its domain and bare name once it is redacted."""
        self._policy = policy
        self._found = policy.index.attributes.get((domain, bare), {})
        self._where = min(self._found, default=_as_absent(domain, bare))
        form = keep_list.attribute_form(*self._where)
        self.is_kept = policy.keep.has_on_device(*self._where)
        safe_domain, safe = name
        self.keep = [f"{safe_domain}/{safe}"]
        self.are_plain_numbers = form == "int"
        self._values = set[Attribute]().union(*self._found.values())
        self.numbers = sorted({each.integer for each in self._values if each.integer is not None})
        is_capacity = (domain, bare) in policy.index.capacities
        is_same = self.is_kept or is_capacity or (safe == bare and self.are_unchanged())
        self.changed = ({safe_domain} - {domain}) | set(() if is_same else self.keep)

    def are_unchanged(self) -> bool:
        return all(
            (pair := self._policy.attribute(*where, value)) is None or pair[1] == value
            for where, values in self._found.items()
            for value in values
        )

    def is_shown(self, text: str) -> bool:
        return Attribute(text) in self._values

    def text(self, text: str) -> str:
        return self._policy.attribute_text(*self._where, text)

    def number(self, number: int) -> int:
        """No alias is 0, so that stands for a number that no device has."""
        if number in self.numbers or (self.are_plain_numbers and abs(number) < _SMALL):
            return self._policy.attribute_integer(*self._where, number)
        return -1 if self.are_plain_numbers else 0


_Values = _Drivers | _Attribute
