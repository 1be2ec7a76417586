"""A tag names a table of aliases, so that a text is never translated with another's map.

It is made of counts, sizes, the capture time and the nodes' random UIDs, and never of a name. It
has a part for the nodes and then one for each round of numbering, since a report may know of fewer
or more objects than a map does.
"""

import hashlib
import re
from collections.abc import Iterable

import msgspec

TAG = re.compile(r"\btable(?:-[0-9a-f]{4}){2,4}\b")


def tag_of(parts: Iterable[object]) -> str:
    digests = (hashlib.sha256(msgspec.json.encode(part)).hexdigest()[:4] for part in parts)
    return "-".join(["table", *digests])


def agree(one: str, other: str, *, on_nodes_only: bool = False) -> bool:
    pairs = list(zip(one.split("-"), other.split("-"), strict=False))
    return all(a == b for a, b in pairs[: 2 if on_nodes_only else None])
