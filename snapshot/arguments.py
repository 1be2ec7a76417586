"""Arguments of the Python API."""

from collections.abc import Iterable


def strings(given: str | Iterable[str]) -> tuple[str, ...]:
    """One string is one item, where Python would make an item of each character."""
    return (given,) if isinstance(given, str) else tuple(given)
