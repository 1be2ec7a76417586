"""A pool, as inference describes it. The fields are those of `inspect --format json`."""

from typing import Literal, TypedDict

import msgspec

CountBasis = Literal["observed", "inferred", "at-least", "given"]
LayoutBasis = Literal["observed", "inferred", "ambiguous"]
MigStrategy = Literal["mixed", "single", "none", "static", "dynamic"]


class Instance(TypedDict):
    profile: str
    start: int | None
    size: int | None


class Mig(msgspec.Struct):
    strategy: MigStrategy
    basis: LayoutBasis
    instances: dict[str, int]
    cards: list[dict[str, int]] | None
    whole_cards: int
    placements: list[list[Instance]] | None
    memory_slices: int | None

    @property
    def cut_cards(self) -> list[dict[str, int]]:
        """The layouts of the cards that have MIG on."""
        return self.cards[: len(self.cards) - self.whole_cards] if self.cards else []


class Pool(msgspec.Struct):
    """The nodes that have the same cards, cut and shared in the same way."""

    name: str
    nodes: int
    vendor: str | None
    product: str | None
    card_id: str | None
    memory_mib: int | None
    compute_capability: str | None
    architecture: str | None
    gpus_per_node: int
    gpus_per_node_basis: CountBasis
    sharing: str | None
    replicas: int | None
    sharing_renamed: bool
    partition_mode: str | None
    mig: Mig | None
    device_plugin: bool
    dra: bool
    numa: dict[str, int]
    nvlink_groups: list[int]
    nvlink_domains: list[int]
    zones: list[str]
    unknown_devices: list[str] = []

    @property
    def is_dynamic_mig(self) -> bool:
        return self.mig is not None and self.mig.strategy == "dynamic"
