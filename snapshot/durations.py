"""Lengths of time, as people write them."""

import re

from ghostgpu.snapshot.errors import MisuseError

RUN_TIME = "ghostgpu.dev/run-time"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h|d)")


def seconds_in(text: str) -> float | None:
    """Of `1h30m` or `1d`. A bare number is seconds, and anything else gives None."""
    parts = f"{text}s" if text[-1:].isdecimal() else text
    if not parts or _PART.sub("", parts):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(parts))


def bounds_in(text: str) -> tuple[float, float]:
    """Of one time, or of a range such as `30s-5m`."""
    first, _, last = text.partition("-")
    shortest, longest = seconds_in(first), seconds_in(last or first)
    if shortest is None or longest is None:
        raise MisuseError(f"{text!r} is not a duration such as 30s, 5m or 1h30m.")
    if shortest > longest:
        raise MisuseError("give the shorter time first, as in 30s-5m.")
    return shortest, longest
