"""What a ClusterQueue may use, by the rules of Kueue's `pkg/cache/scheduler/resource_node.go`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ghostgpu.snapshot.model.kueue import Quota, ResourceGroup
from ghostgpu.snapshot.quantity import whole

Slot = tuple[str, str]
"""A flavor and a resource."""


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a Cohort. Only a ClusterQueue has a use of its own."""

    name: str
    quotas: dict[Slot, Quota] = field(default_factory=dict)
    own_use: Counter[Slot] = field(default_factory=Counter)
    parent: "Member | None" = None
    children: list["Member"] = field(default_factory=list)
    _sums: dict[Slot, tuple[int, int]] = field(default_factory=dict)

    def declare(self, groups: list[ResourceGroup]) -> None:
        flavors = (flavor for group in groups for flavor in group.flavors)
        self.quotas = {(f.name, each.name): each for f in flavors for each in f.resources}

    def join(self, parent: "Member") -> None:
        """A cycle is left open, and Kueue makes its queues inactive."""
        if self not in parent.upwards():
            self.parent = parent
            parent.children.append(self)

    def upwards(self) -> Iterator["Member"]:
        yield self
        yield from self.parent.upwards() if self.parent else ()

    def downwards(self) -> Iterator["Member"]:
        yield self
        yield from (each for child in self.children for each in child.downwards())

    def setting(self, slot: Slot, name: str) -> int | None:
        given = getattr(self.quotas.get(slot), name, None)
        return None if given is None else whole(slot[1], str(given))

    def sums(self, slot: Slot) -> tuple[int, int]:
        """Its quota and its use, with what its children have not kept for themselves."""
        if slot not in self._sums:
            quota, used = self.setting(slot, "nominal_quota") or 0, self.own_use[slot]
            for child in self.children:
                quota += child.sums(slot)[0] - child.kept(slot)
                used += max(child.sums(slot)[1] - child.kept(slot), 0)
            self._sums[slot] = quota, used
        return self._sums[slot]

    def kept(self, slot: Slot) -> int:
        lending = self.setting(slot, "lending_limit")
        return 0 if lending is None else max(self.sums(slot)[0] - lending, 0)

    def available(self, slot: Slot, *, if_idle: bool = False) -> tuple[int, "Member"]:
        """With the member whose limit sets it."""
        quota, used = self.sums(slot)
        used, kept = 0 if if_idle else used, self.kept(slot)
        if self.parent is None:
            return quota - used, self
        above, limiting = self.parent.available(slot, if_idle=if_idle)
        borrowing = self.setting(slot, "borrowing_limit")
        if borrowing is not None and (most := quota - max(used, kept) + borrowing) <= above:
            above, limiting = most, self
        return max(kept - used, 0) + above, limiting
