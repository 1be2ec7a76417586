"""Decide once per distinct value. Where values can be hashed, that is `functools.cache`."""

from collections.abc import Callable, Hashable
from typing import TypeVar

_Value = TypeVar("_Value")
_Result = TypeVar("_Result")


def cache_by(
    key: Callable[[_Value], Hashable], decide: Callable[[_Value], _Result], most: int | None = None
) -> Callable[[_Value], _Result]:
    """`key` is `id` for a part that objects share, and an encoder for parts that are only equal."""
    # The value is held with its result, or its id could be reused.
    known: dict[Hashable, tuple[_Value, _Result]] = {}

    def cached(value: _Value) -> _Result:
        if (found := known.get(identity := key(value))) is None:
            if len(known) == most:
                known.clear()
            found = known[identity] = value, decide(value)
        return found[1]

    return cached
