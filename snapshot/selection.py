"""Takes the nodes of a snapshot that match a selector in kubectl's syntax, with what is on them."""

import re
from collections.abc import Iterator

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.format import Gap, Row, Rows, Snapshot
from ghostgpu.snapshot.repair import Parser
from ghostgpu.snapshot.structs import Fields, Requirement

_KEY = r"[A-Za-z0-9](?:[-\w./]*[A-Za-z0-9])?"
_VALUE = r"(?:[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?)?"
_REQUIREMENT = re.compile(
    rf"""\s*(?: !\s*(?P<absent>{_KEY}) | (?P<key>{_KEY}) (?:
          \s*(?P<equality>==|!=|=)\s*(?P<value>{_VALUE})
        | \s*(?P<order>[<>])\s*(?P<bound>\d{{1,18}})
        | \s+(?P<membership>in|notin)\s*\((?P<values>(?:\s*{_VALUE}\s*,)*\s*{_VALUE}\s*)\)
        )? )\s*""",
    re.ASCII | re.VERBOSE,
)
_OPERATORS = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


def parse_selector(selector: str) -> list[Requirement]:
    requirements = []
    for part in re.split(r",(?![^(]*\))", selector):
        if not (found := _REQUIREMENT.fullmatch(part)):
            raise MisuseError(
                f'"{part.strip()}" is not a label selector.',
                "Write it as kubectl does: a=b, a!=b, 'a in (b,c)', 'a notin (b)', a or '!a'.",
            )
        if how := found["equality"] or found["order"] or found["membership"]:
            listed = found["value"] or found["bound"] or found["values"] or ""
            values = [value.strip() for value in listed.split(",")]
            requirements.append(Requirement(found["key"], _OPERATORS[how], values))
        else:
            how = "Exists" if found["key"] else "DoesNotExist"
            requirements.append(Requirement(found["key"] or found["absent"], how))
    return requirements


def no_node_matches() -> GhostgpuError:
    return GhostgpuError(
        "no node matches the selector, so nothing was written.",
        "Check its spelling. In a redacted file, a site's labels go by their aliases.",
    )


class _Metadata(Fields):
    labels: dict[str, str] = {}


class _Spec(Fields):
    node_name: str = ""


class _Object(Fields):
    """A node's labels, or the node that a slice, a pod or a sum belongs to."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec = msgspec.field(default_factory=_Spec)
    node: str = ""


def selected(snapshot: Snapshot, selector: str) -> Snapshot:
    requirements, parse = parse_selector(selector), Parser()

    def rows() -> Iterator[Row]:
        is_wanted: dict[str, bool] = {"": True}
        early: list[tuple[str, Row]] = []
        for row in snapshot.rows:
            item = parse(row.object, _Object) or _Object()
            node = row.name if row.kind == "Node" else item.node or item.spec.node_name
            if row.kind == "Node" and node:
                is_wanted[node] = all(each.is_met_by(item.metadata.labels) for each in requirements)
            if node not in is_wanted:
                early.append((node, row))
            elif is_wanted[node]:
                yield row
        if sum(is_wanted.values()) == 1:
            raise no_node_matches()
        yield from (row for node, row in early if is_wanted.get(node, True))
        if Gap("selector-used") not in snapshot.metadata.gaps:
            snapshot.metadata.gaps.append(Gap("selector-used"))

    return Snapshot(snapshot.metadata, Rows(rows))
