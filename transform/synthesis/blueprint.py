"""Checks a pool description against the hardware tables, and fills in what they know."""

import difflib
import re
from dataclasses import dataclass

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.quantity import amount
from ghostgpu.snapshot.structs import Taint
from ghostgpu.transform.hardware import solver, tables
from ghostgpu.transform.hardware.matching import is_nickname, listed_spelling, matching_cards
from ghostgpu.transform.hardware.profiles import read_profile_name, spell_layout
from ghostgpu.transform.hardware.tables import Card, InstanceType
from ghostgpu.transform.synthesis.description import WHOLE, Layout, MigDescription, PoolDescription

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_TAINT = re.compile(rf"({_KEY})(?:=({_NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)", re.ASCII)
_SHARING = {
    "device-plugin": ("none", "time-slicing", "mps"),
    "both": ("none", "time-slicing", "mps"),
    "dra": ("none", "consumable-capacity"),
}
_STRATEGIES = {
    "device-plugin": ("mixed", "single", "none"),
    "both": ("mixed", "single"),
    "dra": ("static", "dynamic"),
}


@dataclass
class Blueprint:
    """A pool with every choice made. In `layouts`, None is a card with MIG off."""

    given: PoolDescription
    vendor: str
    product: str | None
    card: Card | None
    memory_mib: int | None
    compute_capability: str | None
    architecture: str
    strategy: str | None
    layouts: list[list[solver.Placement] | None]
    parts_per_card: int
    resources: dict[str, str]
    labels: dict[str, str]
    taints: list[Taint]


def plan(given: PoolDescription) -> Blueprint:
    return _Planner(given).plan()


class _Planner:
    def __init__(self, given: PoolDescription) -> None:
        self._given = given
        self._mig = given.mig or MigDescription()
        self._machine = tables.instance_types().get((given.instance_type or "").lower())
        self._card_name = str(given.card or (self._machine.model if self._machine else ""))

    def _error(self, key: str, problem: str, advice: str) -> GhostgpuError:
        return GhostgpuError(f'pool "{self._given.name}", key `{key}`: {problem}.', advice)

    def _one_of(self, key: str, value: object, choices: tuple[str, ...], when: str = "") -> None:
        if value not in choices:
            raise self._error(key, f"cannot be {value}{when}", f"Use {' or '.join(choices)}.")

    def plan(self) -> Blueprint:
        given, count, vendor = self._given, self._card_count(), self._vendor()
        card = self._card() if vendor == "nvidia" else None
        strategy = self._strategy(vendor, card)
        layouts = self._layouts(card, count, strategy)
        self._check_sharing(vendor, layouts)
        return Blueprint(
            given=given,
            vendor=vendor,
            product=self._product(card, vendor),
            card=card,
            memory_mib=given.memory_mib or self._listed_memory(vendor, card),
            compute_capability=given.compute_capability
            or (card.compute_capability if card else None),
            architecture=self._architecture(card),
            strategy=strategy,
            layouts=layouts,
            parts_per_card=self._parts(vendor),
            resources=self._resources(),
            labels=self._labels(),
            taints=self._taints(),
        )

    def _vendor(self) -> str:
        of_machine = self._machine.vendor if self._machine and not self._given.card else "nvidia"
        is_amd = re.match(r"(?i)amd|instinct|radeon|mi\d", self._card_name)
        vendor = self._given.vendor or ("amd" if is_amd else of_machine)
        self._one_of("vendor", vendor, ("nvidia", "amd"), ", which synth cannot make")
        return vendor

    def _listed_memory(self, vendor: str, card: Card | None) -> int | None:
        machine = self._machine
        if vendor == "amd":
            return machine.memory_mib if machine and not self._given.card else None
        # An NVIDIA machine's advertised memory is not the figure that its driver reports.
        is_fraction = machine and not machine.cards
        return card.memory_mib[0] if card and card.memory_mib and not is_fraction else None

    def _resources(self) -> dict[str, str]:
        given, machine = self._given, self._machine or InstanceType("", "", "")
        memory = given.node_memory or f"{machine.node_memory_gib or 512:g}Gi"
        return {
            "cpu": self._quantity("cpu", given.cpu or machine.vcpus or 64),
            "memory": self._quantity("node_memory", memory),
            "pods": "110",
        }

    def _card_count(self) -> int:
        given = self._given
        if given.instance_type and not (self._machine or given.card or given.gpus_per_node == 0):
            near = difflib.get_close_matches(given.instance_type.lower(), tables.instance_types())
            advice = f"Give `card` and `gpus_per_node`. Close to it: {', '.join(near) or 'none'}."
            raise self._error("instance_type", f"{given.instance_type} is not in the table", advice)
        if given.gpus_per_node is not None:
            return given.gpus_per_node
        if not self._machine:
            raise self._error(
                "gpus_per_node", "is missing", "Give it, or a listed `instance_type`."
            )
        return self._machine.cards or 1

    def _card(self) -> Card | None:
        """Only by one of its own names: a variant that the table lacks is described as given."""
        name = self._card_name
        named = [
            c for c in matching_cards(name) if is_nickname(c, name) or listed_spelling(c, name)
        ]
        memory_mib = self._given.memory_mib or (self._machine and self._machine.memory_mib)
        if named and memory_mib:
            return min(named, key=lambda card: card.memory_gap(memory_mib))
        if len({tuple(card.products) for card in named}) > 1:
            sizes = " or ".join(sorted(card.id for card in named))
            raise self._error("card", f"{name} comes in several sizes", f"Use {sizes}.")
        return next(iter(named), None)

    def _product(self, card: Card | None, vendor: str) -> str | None:
        name = self._card_name
        if card:
            return card.products[0] if is_nickname(card, name) else listed_spelling(card, name)
        product = name.strip().replace(" ", "_" if vendor == "amd" else "-")
        self._check_label("card", product)
        return (product.upper() if product[:1].islower() else product) or None

    def _strategy(self, vendor: str, card: Card | None) -> str | None:
        if self._given.mig is None:
            return None
        if vendor != "nvidia":
            raise self._error(
                "mig", "is NVIDIA's", "For AMD use `partition_mode`, such as cpx_nps4."
            )
        choices = _STRATEGIES[self._given.driver]
        strategy = self._mig.strategy or choices[0]
        self._one_of("mig.strategy", strategy, choices, f" with driver {self._given.driver}")
        is_on = strategy == "dynamic" or self._mig.layout is not None or self._mig.cards
        needs_table = self._given.driver != "device-plugin"
        if is_on and (not card.profiles if card else needs_table):
            capable = ", ".join(card.id for card in tables.cards().values() if card.profiles)
            raise self._error(
                "mig", "this card has no known MIG geometry", f"These have: {capable}."
            )
        return strategy

    def _layouts(
        self, card: Card | None, count: int, strategy: str | None
    ) -> list[list[solver.Placement] | None]:
        given = self._mig
        if given.cards and (given.layout is not None or len(given.cards) != count):
            advice = (
                f"Give one `layout` for all, or `cards` with {count} entries; `{WHOLE}` is MIG off."
            )
            raise self._error("mig.cards", f"has {len(given.cards)} entries", advice)
        if strategy == "dynamic" and (given.cards or given.layout):
            raise self._error(
                "mig.layout", "dynamic MIG has no fixed layout", "Use strategy static."
            )
        key = "mig.cards" if given.cards else "mig.layout"
        wanted = given.cards or [WHOLE if given.layout is None else given.layout] * count
        layouts = [self._placed(key, card, layout) for layout in wanted]
        kinds = {instance.profile for layout in layouts for instance in layout or ()}
        is_on = any(layout is not None for layout in layouts)
        if strategy == "single" and is_on and (len(kinds) != 1 or not all(layouts)):
            problem = "the single strategy needs one and the same profile on every card"
            raise self._error(key, problem, "Use strategy mixed, or a layout of one profile.")
        return layouts

    def _placed(self, key: str, card: Card | None, layout: Layout) -> list[solver.Placement] | None:
        if layout == WHOLE:
            return None
        profiles = {profile.name: profile for profile in card.profiles} if card else {}
        stock = {"all-enabled": {}, **(card.stock_layouts if card else {})}
        if isinstance(layout, str):
            if layout not in stock:
                advice = f"Give counts by profile, or one of {WHOLE}, {', '.join(stock)}."
                raise self._error(key, f"{layout} is not a layout of this card", advice)
            layout = stock[layout]
        totals = {name: count for name, count in layout.items() if count}
        most = ", ".join(f"{profile.most} x {name}" for name, profile in profiles.items())
        for name in totals:
            read = read_profile_name(name)
            is_plugin = self._given.driver == "device-plugin"
            if not read or (card and (read.parent if is_plugin else name) not in profiles):
                advice = (
                    f"One card holds at most: {most}." if card else "Use names such as 3g.40gb."
                )
                raise self._error(key, f"{name} is not a profile of this card", advice)
        geometry = solver.geometry_for(card.id if card else None, totals, self._given.memory_mib)
        placed = solver.solve(geometry, totals, 1).cards
        if placed is None:
            fitting = "; ".join(map(spell_layout, solver.fullest_layouts(geometry)))
            problem = f"{spell_layout(totals)} does not fit on one card"
            raise self._error(
                key, problem, f"With these profiles, a card holds at most: {fitting}."
            )
        return placed[0]

    def _check_sharing(self, vendor: str, layouts: list[list[solver.Placement] | None]) -> None:
        given = self._given
        choices = _SHARING[given.driver] if vendor == "nvidia" else ("none",)
        self._one_of("sharing", given.sharing, choices, f" for {vendor} with driver {given.driver}")
        if (given.sharing != "none") != ((given.replicas or 1) > 1):
            advice = "Give `sharing` together with `replicas` of 2 or more."
            raise self._error("replicas", f"does not go with sharing {given.sharing}", advice)
        has_mig = any(layout is not None for layout in layouts) or self._mig.strategy == "mixed"
        if given.sharing == "mps" and has_mig:
            raise self._error(
                "sharing", "NVIDIA's plugin refuses MPS with MIG", "Use time-slicing."
            )
        offered = ("gpu", *sorted({each.profile for layout in layouts for each in layout or ()}))
        if self._mig.strategy in (None, "mixed") and None not in layouts:
            offered = offered[1:]
        for name in given.shared:
            self._one_of("shared", name, offered)
        if given.numa_nodes and given.driver == "device-plugin":
            raise self._error(
                "numa_nodes", "only DRA devices tell their NUMA node", "Use driver dra."
            )

    def _parts(self, vendor: str) -> int:
        mode = self._given.partition_mode
        if mode is None:
            return 1
        parts = {
            row["mode"]: row["parts"]
            for row in tables.table("vendors")["amd_modes"]
            if row.get("model", "") in str(self._given.card).upper()
        }
        if vendor != "amd" or not re.fullmatch(rf"({'|'.join(parts)})_nps\d", mode):
            advice = f"For AMD cards, use {' or '.join(parts)} and a memory mode, as in cpx_nps4."
            raise self._error("partition_mode", f"cannot be {mode} here", advice)
        return int(parts[mode[:3]])

    def _quantity(self, key: str, value: str | int) -> str:
        least = 2**20 if key == "node_memory" else 0
        if amount(value) <= least:
            advice = "Write CPUs as 64 or 500m, and memory with its unit, as 512Gi."
            raise self._error(key, f"{value} is not a usable amount", advice)
        return str(value)

    def _check_label(self, key: str, text: str, pattern: str = f"({_NAME})?") -> None:
        if not re.fullmatch(pattern, text, re.ASCII):
            advice = "Use up to 63 letters, digits and -_. with a letter or digit at each end."
            raise self._error(key, f'"{text}" cannot stand in a label', advice)

    def _labels(self) -> dict[str, str]:
        given = self._given
        labels = {
            key: str(value).lower()
            if isinstance(value, bool)
            else ""
            if value is None
            else str(value)
            for key, value in given.labels.items()
        }
        for key, value in labels.items():
            self._check_label("labels", key, _KEY)
            self._check_label("labels", value)
        for zone in given.zones:
            self._check_label("zones", str(zone))
        self._check_label("instance_type", given.instance_type or "")
        return labels

    def _architecture(self, card: Card | None) -> str:
        known = (self._machine and self._machine.architecture) or (card and card.architecture)
        architecture = self._given.architecture or known or "amd64"
        self._one_of("architecture", architecture, ("amd64", "arm64", "ppc64le", "s390x"))
        return architecture

    def _taints(self) -> list[Taint]:
        taints = list(map(self._taint, self._given.taints))
        if len({(taint.key, taint.effect) for taint in taints}) < len(taints):
            raise self._error("taints", "two have the same key and effect", "Keep one of them.")
        return taints

    def _taint(self, text: str) -> Taint:
        if not (match := _TAINT.fullmatch(text)):
            raise self._error(
                "taints", f'"{text}" is not a taint', "Write it as key=value:NoSchedule."
            )
        return Taint(match[1], match[2] or "", match[3])
