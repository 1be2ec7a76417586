"""Redaction fails closed: what it has no rule for is an error, and never a copy."""

from typing import Any, TypeVar

import msgspec

from ghostgpu.snapshot.errors import unredactable

_Struct = TypeVar("_Struct", bound=msgspec.Struct)


def rebuilt(given: _Struct, /, **safe: Any) -> _Struct:
    """A new struct of the same type, for which every field must be named."""
    if len(safe) != len(given.__struct_fields__):
        missing = ", ".join(name for name in given.__struct_fields__ if name not in safe)
        raise unredactable(f"{type(given).__name__}.{missing} has no rule")
    return type(given)(**safe)
