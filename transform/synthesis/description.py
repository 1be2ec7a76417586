"""The pool description: what `render` puts in its ConfigMaps, and what `synth` reads."""

from typing import Annotated, Literal

import msgspec

CONFIG_MAP_KEY = "pool.yaml"
WHOLE = "whole"

_Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
_Few = Annotated[int, msgspec.Meta(ge=1, le=64)]
Layout = dict[str, Annotated[int, msgspec.Meta(ge=0, le=64)]] | str


class MigDescription(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    strategy: Literal["mixed", "single", "none", "static", "dynamic"] | None = None
    layout: Layout | None = None
    cards: list[Layout] = []
    instance_memory_mib: dict[str, _Count] = {}


class PoolDescription(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    nodes: _Count | None = None
    vendor: str | None = None
    card: str | int | None = None
    instance_type: str | None = None
    gpus_per_node: Annotated[int, msgspec.Meta(ge=0, le=64)] | None = None
    memory_mib: _Count | None = None
    compute_capability: Annotated[str, msgspec.Meta(pattern=r"^\d{1,2}\.\d$")] | None = None
    driver: Literal["device-plugin", "dra", "both"] = "device-plugin"
    mig: MigDescription | None = None
    partition_mode: str | None = None
    sharing: str = "none"
    replicas: _Count | None = None
    sharing_renamed: bool = False
    shared: list[str] = []
    numa_nodes: _Few | None = None
    nvlink_domain_size: _Count | None = None
    architecture: str | None = None
    cpu: str | int | None = None
    node_memory: str | int | None = None
    zones: list[str | int] = []
    labels: dict[str, str | int | bool | None] = {}
    taints: list[str] = []
