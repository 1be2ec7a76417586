"""The grammar of MIG profile names. The keep list, the tables and the SQL take it from here."""

import re
from typing import NamedTuple

# Labels and resources spell the + of 1g.10gb+me as a dot.
PROFILE = r"(?:(\d)c\.)?((\d{1,2})g\.(\d{1,4})gb([+.]me\.all|[+.-]me|[+.]gfx)?)"
_PROFILE = re.compile(PROFILE, re.ASCII)


class ProfileName(NamedTuple):
    """What a name such as `1c.3g.40gb+me` says by itself. `parent` is its GPU instance."""

    parent: str
    compute: int
    memory_gb: int
    compute_share: int
    variant: str = ""

    @property
    def plain(self) -> "ProfileName":
        """The whole GPU instance of this size, with no variant."""
        name = f"{self.compute}g.{self.memory_gb}gb"
        return ProfileName(name, self.compute, self.memory_gb, self.compute)

    @property
    def has_media_engines(self) -> bool:
        """A card has one set of them, so it holds one such instance."""
        return self.variant.startswith("+me")


def read_profile_name(name: str) -> ProfileName | None:
    if not (match := _PROFILE.fullmatch(name)):
        return None
    share, parent, compute, memory_gb, variant = match.groups()
    if not 0 < int(share or compute) <= int(compute):
        return None
    return ProfileName(parent, int(compute), int(memory_gb), int(share or compute), variant or "")


def is_plain(name: str) -> bool:
    read = read_profile_name(name)
    return read is not None and read.plain.parent == name


def is_compute_instance(name: str) -> bool:
    read = read_profile_name(name)
    return read is not None and read.parent != name


def resource_suffix(profile: str) -> str:
    return profile.replace("+", ".")


def spell_layout(layout: dict[str, int]) -> str:
    return " + ".join(f"{count} x {profile}" for profile, count in layout.items() if count)
