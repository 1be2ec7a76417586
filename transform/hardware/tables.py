"""The hardware tables in `data/`."""

import csv
import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from ghostgpu.transform.hardware.profiles import PROFILE, resource_suffix


class Profile(msgspec.Struct, frozen=True):
    name: str
    compute: int
    size: int
    most: int
    starts: tuple[int, ...]
    id: int | None = None


class Card(msgspec.Struct):
    id: str
    products: list[str]
    memory_mib: list[int]
    compute_capability: str
    architecture: str | None = None
    compute_slices: int = 0
    memory_slices: int = 0
    profiles: list[Profile] = []
    all_balanced: dict[str, int] = {}

    @property
    def model(self) -> str:
        return self.id.rpartition("-")[0]

    @property
    def size_gb(self) -> int:
        return int(self.id.rpartition("-")[2].removesuffix("gb"))

    def memory_gap(self, memory_mib: int) -> float:
        """How far a figure is from this card's, as a fraction."""
        return abs(memory_mib / (self.memory_mib or [self.size_gb * 1024])[0] - 1)

    @property
    def stock_layouts(self) -> dict[str, dict[str, int]]:
        """What each stock mig.config name puts on one card."""
        layouts = {f"all-{resource_suffix(p.name)}": {p.name: p.most} for p in self.profiles}
        return layouts | {"all-balanced": self.all_balanced} if self.all_balanced else layouts


class InstanceType(msgspec.Struct):
    instance_type: str
    vendor: str
    model: str
    cards: int | None = None
    memory_mib: int | None = None
    vcpus: int | None = None
    node_memory_gib: float | None = None
    architecture: str | None = None


@cache
def accelerator_resource(name: str) -> dict[str, Any] | None:
    """Its row in the table, with the product filled in."""
    for row in table("vendors")["resources"]:
        if found := re.fullmatch(row["pattern"], name):
            product = found.expand(row.get("product", "")).replace("_", "-")
            is_renamed = product[:1].islower()
            return dict(
                row, resource=name, product=product.upper() if is_renamed else product or None
            )
    return None


def is_accelerator_resource(name: str) -> bool:
    return accelerator_resource(name) is not None


@cache
def is_companion_resource(name: str) -> bool:
    return re.search(table("vendors")["companion_resource"], name) is not None


@cache
def is_health_taint(key: str) -> bool:
    return re.search(table("vendors")["health_taint"], key) is not None


@cache
def is_marker_taint(key: str) -> bool:
    return key in table("vendors")["marker_taints"] or is_accelerator_resource(key)


def _text(name: str) -> str:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8")


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(_text(f"{name}.toml").replace("<profile>", PROFILE))


@cache
def cards() -> dict[str, Card]:
    return {card.id: card for card in msgspec.convert(table("cards")["cards"], list[Card])}


@cache
def instance_types() -> dict[str, InstanceType]:
    """By lower-case name, because Azure's spelling varies."""
    rows = [
        {column: cell for column, cell in row.items() if cell}
        for row in csv.DictReader(_text("instance-types.csv").splitlines())
    ]
    typed = msgspec.convert(rows, list[InstanceType], strict=False)
    return {row.instance_type.lower(): row for row in typed}
