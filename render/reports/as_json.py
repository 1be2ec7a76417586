import json
import math
from decimal import Decimal
from typing import Any


def write(value: object) -> str:
    """ASCII only, so that no character in a value can act on a terminal."""
    return json.dumps(value, indent=2, default=str) + "\n"


def plain(value: Any) -> Any:
    """A query's cell in types that JSON has."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value
