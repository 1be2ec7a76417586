"""What the objects of one file have in common while they are read."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ghostgpu.snapshot.memo import cache_by
from ghostgpu.snapshot.model.fleet import NodeCondition
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.repair import Parser
from ghostgpu.transform.cluster.marks import HELD
from ghostgpu.transform.cluster.objects import Attribute, Device

_Item = TypeVar("_Item")
_REMEMBERED = 4096
_encode = msgspec.json.Encoder().encode


class Decoding:
    """Like objects share their parts, so whoever changes a part must replace it."""

    def __init__(self) -> None:
        self.is_twin = False
        self.load: Literal["occupancy", "workloads"] | None = None
        self.class_created: dict[str, str] = {}
        self.heartbeats: set[str | None] = set()
        self.node_conditions: list[NodeCondition] = []
        self.parse = parse = Parser()
        self.pod_specs = cache(lambda body: parse(body, PodSpec))
        self.pod_labels: Callable[[dict[str, str]], dict[str, str]] = cache_by(
            _encode, self.shared, _REMEMBERED
        )
        self._bare_devices = lru_cache(_REMEMBERED)(self._bare_device)
        self._attributes = lru_cache(_REMEMBERED)(self._device_attributes)
        self._entries = cache(lambda key, value: (key, value))

    def shared(self, mapping: dict[str, _Item]) -> dict[str, _Item]:
        """The same mapping made of objects already seen, which a large fleet needs to fit."""
        return dict(map(self._entries, mapping, mapping.values()))

    def device(self, fields: dict[str, msgspec.Raw]) -> Device | None:
        """Up to v1beta1, all but the name stands under `basic`."""
        if "basic" in fields:
            basic = fields.pop("basic")
            if bytes(basic) != b"null":
                fields = (self.parse(basic, dict[str, msgspec.Raw]) or {}) | fields
        attributes = self._attributes(bytes(fields.pop("attributes", b"{}")))
        bare = self._bare_devices(_encode(fields))
        return bare and replace(bare, attributes=attributes)

    def _bare_device(self, text: bytes) -> Device | None:
        return self.parse(text, Device)

    def _device_attributes(self, text: bytes) -> dict[str, Attribute]:
        device = self.parse(b'{"attributes":%b}' % text, Device)
        attributes = device.attributes if device else {}
        attributes.pop(HELD, None)
        return self.shared(attributes)


class StoredPod(Pod):
    """Its spec is left as text, so that like pods can share one."""

    spec: msgspec.Raw  # type: ignore[assignment]


def decode_pod(stored: StoredPod, decoding: Decoding) -> Pod | None:
    if (spec := decoding.pod_specs(bytes(stored.spec))) is None:
        return None
    pod = Pod(*msgspec.structs.astuple(stored))
    pod.spec, pod.labels = spec, decoding.pod_labels(pod.labels)
    return pod
