"""Chooses which nodes, and how many copies of each, make a fleet of another size."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from ghostgpu.snapshot.errors import GhostgpuError, MisuseError
from ghostgpu.snapshot.findings import Finding, note
from ghostgpu.transform.cluster.objects import ZONE, Node
from ghostgpu.transform.cluster.sizes import check_size
from ghostgpu.transform.inference.fleet import Fleet

_SCALE = re.compile(r"(?:(?P<pool>[^=]+)=)?(?P<size>\d{1,9}(?:\.\d{1,9}(?=%))?)(?P<percent>%)?")

_Domains = dict[str, list[Node]]
Copies = dict[str, list[tuple[Node, int]]]


def choose_copies(fleet: Fleet, scale: Sequence[str]) -> tuple[Copies, list[Finding]]:
    """By pool, each node with the number of its copy; the first copy is 0."""
    sizes = _wanted_sizes(fleet, scale)
    if not sizes:
        return {pool: [(node, 0) for node in nodes] for pool, nodes in fleet.members.items()}, []
    known = fleet.cluster.nvlink_domains()
    domains: dict[str, _Domains] = {pool: {} for pool in fleet.members}
    for pool, nodes in fleet.members.items():
        for node in nodes:
            domains[pool].setdefault(known.get(node.name, node.name), []).append(node)

    # A domain is taken whole, so a pool may get nodes from the choices of a larger one.
    chosen: dict[str, set[int]] = defaultdict(set)
    decided = {domain for pool in sizes for domain in domains[pool]}
    for pool in sorted(domains, key=lambda pool: (pool not in sizes, -len(fleet.members[pool]))):
        if pool not in sizes:
            chosen.update((domain, {0}) for domain in domains[pool].keys() - decided)
        _add_domains(chosen, domains[pool], sizes.get(pool, 1))

    copies = {
        pool: sorted(
            (
                (node, copy)
                for name, nodes in each.items()
                for copy in chosen[name]
                for node in nodes
            ),
            key=lambda pair: (pair[1], pair[0].name),
        )
        for pool, each in domains.items()
    }
    findings = [
        note(
            "scale-rounded",
            f"Rounded {'up' if len(nodes) > wanted else 'down'} from {wanted} to {len(nodes)} "
            "nodes, to keep NVLink domains whole, even those that span pools.",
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
    if sizes:
        _check_growth(fleet, sizes)
    return sizes


def _check_growth(fleet: Fleet, sizes: dict[str, int]) -> None:
    local = fleet.cluster.local_devices()
    added = [
        (fleet.members[pool][0], size - len(fleet.members[pool])) for pool, size in sizes.items()
    ]
    check_size(
        "--scale",
        nodes=sum(sizes.values()),
        devices=sum(len(local.get(node.name, ())) * more for node, more in added),
        labels=sum(len(node.labels) * more for node, more in added),
    )


def _add_domains(chosen: dict[str, set[int]], domains: _Domains, wanted: int) -> None:
    """Any prefix of the order has about the pool's mix of zones."""
    per_zone = Counter(nodes[0].labels.get(ZONE) for nodes in domains.values())
    seen: Counter[str | None] = Counter()

    def place(name: str) -> float:
        zone = domains[name][0].labels.get(ZONE)
        seen[zone] += 1
        return (seen[zone] - 0.5) / per_zone[zone]

    # Nodes in service come first, so that a small twin is not all cordoned.
    order = sorted(sorted(domains, key=lambda name: not domains[name][0].in_service), key=place)
    missing = wanted - sum(len(nodes) * len(chosen[name]) for name, nodes in domains.items())
    candidates = ((name, copy) for copy in count() for name in order if copy not in chosen[name])
    while missing > 0:
        name, copy = next(candidates)
        chosen[name].add(copy)
        missing -= len(domains[name])
