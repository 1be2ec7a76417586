"""The result of `diff`, in words."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from ghostgpu.render.reports.text import alias_line, wrapped
from ghostgpu.snapshot.errors import printable
from ghostgpu.snapshot.wording import counted
from ghostgpu.transform.comparison.by_node import NodeChange
from ghostgpu.transform.comparison.changes import Difference
from ghostgpu.transform.comparison.comparing import Comparison
from ghostgpu.transform.privacy.aliases import is_whole_alias

_WIDTH = 100


def write(comparison: Comparison) -> str:
    differences = comparison.differences
    lines: list[str] = []
    if comparison.nodes is not None:
        # The nodes tell what the pools would.
        lines += _nodes(comparison.nodes)
        differences = [each for each in differences if each.pool is None]
    for (pool, distinction), alike in groupby(differences, key=attrgetter("pool", "distinction")):
        heading = f"pool {pool}" if pool else "whole cluster"
        lines.append(f"{heading} ({distinction})" if distinction else heading)
        lines += (line for each in alike for line in _difference(each))
    if comparison.same:
        lines.append("No difference for a scheduler.")
    if comparison.compared_by == "groups":
        lines.append(
            "One side is redacted or a twin, so aliases were compared by the groups they form."
        )
    return "".join(f"{printable(line)}\n" for line in lines + alias_line(comparison.aliases))


def _difference(each: Difference) -> Iterator[str]:
    line = f"  {each.subject}: {each.before} -> {each.after}"
    if len(line) <= _WIDTH:
        yield line
    else:
        yield from (f"  {each.subject}:", f"    A: {each.before}", f"    B: {each.after}")
    if each.hint:
        yield f"    ({each.hint})"


def _nodes(nodes: list[NodeChange]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for node in nodes:
        is_alias = node.twin_name and is_whole_alias(node.name)
        name = f"{node.name} ({node.twin_name})" if is_alias else node.name
        moved = f"{node.change} {'to' if node.change == 'added' else 'from'} {node.pool}"
        for text in [each.text for each in node.differences] or [moved]:
            names.setdefault(text, []).append(name)
    for text, alike in sorted(names.items(), key=lambda pair: len(pair[1])):
        yield from wrapped("", text)
        yield from wrapped("  ", f"{counted(len(alike), 'node')}: {', '.join(alike)}")
