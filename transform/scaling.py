"""Chooses which nodes, and how many copies of each, make a fleet of another size."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.findings import Finding, note
from ghostgpu.transform.fleet import Fleet
from ghostgpu.transform.objects import CLIQUE, ZONE, Node

MOST_NODES = 1_000_000
_SCALE = re.compile(r"(?:(?P<pool>[^=]+)=)?(?P<size>\d{1,9}(?:\.\d{1,9}(?=%))?)(?P<percent>%)?")

Copies = dict[str, list[tuple[Node, int]]]


def choose_copies(fleet: Fleet, scale: Sequence[str]) -> tuple[Copies, list[Finding]]:
    """By pool, each node with the number of its copy; the first copy is 0."""
    sizes = _wanted_sizes(fleet, scale)
    chosen = {
        (_domain(node), copy)
        for pool, nodes in fleet.members.items()
        for node, copy in _pick(nodes, sizes.get(pool, len(nodes)))
    }
    # A domain is taken whole, even where its nodes lie in several pools.
    numbers: dict[str, list[int]] = {}
    for domain, copy in chosen:
        numbers.setdefault(domain, []).append(copy)
    copies = {
        pool: sorted(
            ((node, copy) for node in nodes for copy in numbers.get(_domain(node), ())),
            key=lambda pair: pair[1],
        )
        for pool, nodes in fleet.members.items()
    }
    findings = [
        note(
            "scale-rounded",
            f"Rounded up from {wanted} to {len(nodes)} nodes, to keep NVLink domains whole.",
            pool,
            len(nodes),
        )
        for pool, nodes in copies.items()
        if len(nodes) != (wanted := sizes.get(pool, len(fleet.members[pool])))
    ]
    return copies, findings


def _wanted_sizes(fleet: Fleet, scale: Sequence[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in sorted(scale, key=lambda text: "=" in text):
        match = _SCALE.fullmatch(text)
        if not match or not (match["pool"] or match["percent"]) or not float(match["size"]):
            raise MisuseError(
                f"--scale {text} is not POOL=N or a percentage above zero.",
                "For example: --scale h100-80gb-hbm3-8gpu=20, or --scale 10%.",
            )
        if match["pool"] and match["pool"] not in fleet.members:
            raise GhostgpuError(
                f'--scale names "{match["pool"]}", which is not a pool.',
                f"The pools are {', '.join(fleet.members)}.",
            )
        for pool in [match["pool"]] if match["pool"] else fleet.members:
            size = float(match["size"]) * (
                len(fleet.members[pool]) / 100 if match["percent"] else 1
            )
            sizes[pool] = max(1, math.ceil(round(size, 6)))
    if sum(sizes.values()) > MOST_NODES:
        raise GhostgpuError(f"--scale asks for more than {MOST_NODES:,} nodes.", "Ask for fewer.")
    return sizes


def _domain(node: Node) -> str:
    return node.labels.get(CLIQUE) or node.name


def _pick(nodes: list[Node], wanted: int) -> list[tuple[Node, int]]:
    """One node of each chosen domain. Any prefix of the order has about the pool's mix of zones."""
    domains: dict[str, list[Node]] = {}
    for node in nodes:
        domains.setdefault(_domain(node), []).append(node)
    per_zone = Counter(members[0].labels.get(ZONE) for members in domains.values())
    seen: Counter[str | None] = Counter()

    def place(members: list[Node]) -> float:
        zone = members[0].labels.get(ZONE)
        seen[zone] += 1
        return (seen[zone] - 0.5) / per_zone[zone]

    # Nodes in service come first, so that a small twin is not all cordoned.
    serving_first = sorted(domains.values(), key=lambda members: not members[0].in_service)
    order = sorted(serving_first, key=place)
    picked: list[tuple[Node, int]] = []
    while wanted > 0:
        copy, position = divmod(len(picked), len(order))
        picked.append((order[position][0], copy))
        wanted -= len(order[position])
    return picked
