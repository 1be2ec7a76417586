"""The result of `diff`, in words."""

from itertools import groupby

from ghostgpu.snapshot.errors import printable
from ghostgpu.transform.comparison.comparing import Comparison

_WIDTH = 100


def write(comparison: Comparison) -> str:
    lines = []
    for pool, differences in groupby(comparison.differences, key=lambda each: each.pool):
        lines.append(f"pool {pool}" if pool else "whole cluster")
        for each in differences:
            line = f"  {each.subject}: {each.before} -> {each.after}"
            if len(line) <= _WIDTH:
                lines.append(line)
            else:
                lines += [f"  {each.subject}:", f"    A: {each.before}", f"    B: {each.after}"]
            if each.hint:
                lines.append(f"    ({each.hint})")
    if comparison.same:
        lines.append("No difference for a scheduler.")
    if comparison.compared_by == "groups":
        lines.append(
            "One side is redacted or a twin, so aliases were compared by the groups they form."
        )
    return "".join(f"{printable(line)}\n" for line in lines)
