"""Decide once per distinct value, not once per node."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import getitem
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_Result = TypeVar("_Result")


class Memo(dict[_Key, _Result]):
    """A cache that is a dict, so that looking up a known key runs no Python."""

    def __init__(self, compute: Callable[[_Key], _Result]) -> None:
        self._compute = compute

    def __missing__(self, key: _Key) -> _Result:
        result = self[key] = self._compute(key)
        return result


class EntryMemo(Generic[_Value, _Result]):
    """Maps the entries of many similar mappings, calling `decide` once per distinct entry.

    A fleet's mappings have few distinct sets of keys, so the rest is one look-up per entry.
    """

    def __init__(self, decide: Callable[[str, _Value], _Result]) -> None:
        by_key = Memo[str, Memo[_Value, _Result]](lambda key: Memo(partial(decide, key)))
        self.by_key = by_key
        self._by_keys = Memo[tuple[str, ...], list[Memo[_Value, _Result]]](
            lambda keys: [by_key[key] for key in keys]
        )

    def __call__(self, mapping: Mapping[str, _Value]) -> Iterable[_Result]:
        return map(getitem, self._by_keys[tuple(mapping)], mapping.values())


def each_once(decide: Callable[[_Value], _Result], values: Iterable[_Value]) -> list[_Result]:
    """Like `map`, but an object that stands in several places is decided once."""
    listed = list(values)
    distinct = {id(value): value for value in listed}
    results = {key: decide(value) for key, value in distinct.items()}
    return [results[id(value)] for value in listed]
