"""What the objects of one file have in common while they are read."""

from typing import Any, Literal, TypeVar

import msgspec

from ghostgpu.snapshot.repair import Parser
from ghostgpu.snapshot.workloads.objects import Pod, PodSpec
from ghostgpu.transform.memo import EntryMemo, Memo

_Item = TypeVar("_Item")


class Decoding:
    def __init__(self) -> None:
        self.is_twin = False
        self.load: Literal["occupancy", "workloads"] | None = None
        self.class_created: dict[str, str] = {}
        self.parse = parse = Parser()
        self.pod_specs = Memo[bytes, PodSpec | None](lambda body: parse(body, PodSpec))
        self._entries = EntryMemo[Any, Any](lambda key, value: (key, value))

    def shared(self, mapping: dict[str, _Item]) -> dict[str, _Item]:
        """The same mapping made of objects already seen, which a large fleet needs to fit."""
        return dict(self._entries(mapping))


def as_stored(item: _Item, _: Decoding) -> _Item:
    return item


class StoredPod(Pod):
    """Its spec is left as text, so that like pods can share one."""

    spec: msgspec.Raw  # type: ignore[assignment]


def decode_pod(stored: StoredPod, decoding: Decoding) -> Pod | None:
    if (spec := decoding.pod_specs[bytes(stored.spec)]) is None:
        return None
    pod = Pod(*msgspec.structs.astuple(stored))
    pod.spec, pod.labels = spec, decoding.shared(pod.labels)
    return pod
