"""Kubernetes quantities, by value."""

import math
import re
from fractions import Fraction
from functools import cache, lru_cache

_BINARY = {f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTPE")}
_DECIMAL = {
    suffix: Fraction(1000) ** (power - 3)
    for power, suffix in enumerate(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"])
}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,19}\.?[0-9]{0,19}|\.[0-9]{1,19}))"
    r"(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction | None:
    """The value, or None for what an API server would not take as an amount."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    number, exponent, suffix = match.groups()
    if number.isdigit() and (not suffix or suffix in _BINARY) and not exponent:
        whole = int(number) * _BINARY.get(suffix, 1)
        return Fraction(whole) if whole < 2**63 else None
    scale = Fraction(10) ** int(exponent) if exponent else _BINARY.get(suffix) or _DECIMAL[suffix]
    value = Fraction(number) * scale
    return value if 0 <= value < 2**63 else None


def amount(text: object) -> Fraction:
    """The value, with anything absent or malformed counting as nothing."""
    return parse_quantity(str(text)) or Fraction(0)


def format_quantity(value: Fraction) -> str:
    """One spelling per value."""
    if value.denominator != 1:
        return f"{math.ceil(value * 1000)}m"
    whole = value.numerator
    if whole >= 1 << 20:
        for suffix, size in reversed(_BINARY.items()):
            if whole % size == 0:
                return f"{whole // size}{suffix}"
    return str(whole)


@cache
def whole(resource: str, quantity: str) -> int:
    """In millicores, bytes or units."""
    return math.ceil(amount(quantity) * (1000 if resource == "cpu" else 1))


def wholes(quantities: dict[str, str]) -> dict[str, int]:
    return {name: whole(name, quantity) for name, quantity in quantities.items()}


def from_whole(resource: str, number: float) -> str:
    return format_quantity(
        Fraction(number).limit_denominator(100) / (1000 if resource == "cpu" else 1)
    )
