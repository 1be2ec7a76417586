import json
import math
from decimal import Decimal
from typing import Any

import msgspec


def write(value: object) -> str:
    """ASCII only, so that no character in a value can act on a terminal."""
    return json.dumps(value, indent=2, default=_builtin) + "\n"


def _builtin(value: object) -> object:
    return msgspec.to_builtins(value) if isinstance(value, msgspec.Struct) else str(value)


def plain(value: Any) -> Any:
    """A query's cell in types that JSON has."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value
