"""What the JSON and YAML dump readers share."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ghostgpu.snapshot import limits
from ghostgpu.snapshot.errors import GhostgpuError

DUMP_COMMAND = "kubectl get nodes,resourceslices,deviceclasses -o json > dump.json"
DUMP_ADVICE = (
    f"Run `ghostgpu snapshot`, or `{DUMP_COMMAND}` (with `nodes` alone on a cluster without DRA)."
)


@dataclass
class Document:
    """A top-level value. A list's items stream, and `fields` is whole once they have been read."""

    fields: dict[str, Any] = field(default_factory=dict)
    items: Iterator[Any] = field(default_factory=lambda: iter(()))


class MeteredText:
    """Text that refuses to be read past the size limits."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text = text
        self._total = 0
        self._object_start = 0

    def read(self, size: int) -> str:
        if self._total - self._object_start > limits.OBJECT_BYTES:
            raise limits.object_too_large()
        if self._total > limits.TOTAL_BYTES:
            raise limits.too_large()
        chunk = self._text.read(size)
        self._total += len(chunk)
        return chunk

    def end_object(self) -> None:
        self._object_start = self._total


def truncated() -> GhostgpuError:
    return GhostgpuError("it is truncated: it ends in the middle of the data.", DUMP_ADVICE)


def not_objects() -> GhostgpuError:
    return GhostgpuError("it does not hold Kubernetes objects.", DUMP_ADVICE)
