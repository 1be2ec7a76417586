"""What redacting one object has to know of the others, gathered before either pass."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from ghostgpu.snapshot.model import marks
from ghostgpu.snapshot.structs import Term
from ghostgpu.transform.cluster.objects import (
    HOSTNAME,
    MACHINE,
    Attribute,
    Cluster,
    Device,
    Node,
    Slice,
)
from ghostgpu.transform.privacy.globs import Globs

_Value = TypeVar("_Value")
Occurrence = tuple[str, str]
"""A driver, and a name as its devices spell it."""


class Index:
    """`question` holds workloads that are redacted along with the cluster."""

    def __init__(self, cluster: Cluster, question: Cluster | None = None) -> None:
        both = [cluster, question or Cluster()]
        nodes = [node for each in both for node in each.nodes]
        slices = [piece for each in both for piece in each.slices]
        self.is_redacted = cluster.metadata.redacted
        self.is_case = cluster.metadata.workloads
        self.kept_before = Globs(cluster.metadata.keep)
        self.node_names = {node.name for node in nodes}
        self.node_names.update(pod.node for pod in cluster.all_pods if pod.node)
        self.node_of_host = {node.labels.get(HOSTNAME, node.name): node.name for node in nodes}
        self.host_like_machines = set(_host_like_machines(nodes))
        self.drivers = {piece.driver for piece in slices}
        self.classes = {each.name: each for each in cluster.classes}
        self.label_values = _grouped(node.labels.items() for node in nodes)
        devices = (device for piece in slices for device in piece.devices)
        self.taint_values = _grouped(
            [(taint.key, taint.value) for taint in holder.taints]
            for holder in chain[Node | Device](nodes, devices)
            if holder.taints
        )

        pods = [pod for each in both for pod in each.all_pods]
        self.selected_keys = _selected_keys(both)
        made = {each.created for given in both for each in given.groups}
        self.orders = {
            "created": _ranks(made | {pod.created for pod in pods}),
            "started": _ranks({pod.started for pod in pods}),
        }

        # By domain and bare name, which is how a selector says it.
        self.attributes: dict[tuple[str, str], dict[Occurrence, set[Attribute]]] = {}
        self.capacities: dict[tuple[str, str], Occurrence] = {}
        if any(each.classes or each.claims_and_templates for each in both):
            self._add_devices(slices)

    def _add_devices(self, slices: list[Slice]) -> None:
        for driver in sorted(self.drivers):
            devices = [each for piece in slices if piece.driver == driver for each in piece.devices]
            for name, values in _grouped(each.attributes.items() for each in devices).items():
                self.attributes.setdefault(qualified(driver, name), {})[driver, name] = values
            for name in sorted(set(chain.from_iterable(each.capacity for each in devices))):
                self.capacities.setdefault(qualified(driver, name), (driver, name))


def qualified(driver: str, name: str) -> tuple[str, str]:
    domain, _, bare = name.rpartition("/")
    return domain or driver, bare


def _grouped(pairs: Iterable[Iterable[tuple[str, _Value]]]) -> dict[str, set[_Value]]:
    values = defaultdict(set)
    for key, value in set(chain.from_iterable(pairs)):
        values[key].add(value)
    return dict(values)


def _ranks(times: set[int]) -> dict[int, int]:
    """Zero means unknown, and stays so."""
    return {0: 0} | {time: rank for rank, time in enumerate(sorted(times - {0}), 1)}


def _selected_keys(clusters: list[Cluster]) -> set[str]:
    """Those of a node's labels that some workload looks at."""
    keys: set[str] = set()

    def add_terms(*terms: Term) -> None:
        keys.update(each.key for term in terms for each in term.match_expressions)

    collecting: dict[marks.Mark, marks.Rule] = {
        marks.NODE_KEY: keys.add,
        marks.NODE_LABELS: keys.update,
        marks.NODE_TERM: add_terms,
        marks.hook("requirements"): lambda given: add_terms(Term(given)),
        marks.NODE_SELECTOR: lambda selector: add_terms(*selector.node_selector_terms),
    }

    def choose(mark: marks.Mark) -> marks.Rule | None:
        collect = collecting.get(mark)
        return (lambda given: collect(given) or given) if collect else None

    lists = (items for cluster in clusters for items in cluster.objects.values())
    deque(map(marks.rewriter(choose), chain.from_iterable(lists)), maxlen=0)
    return keys


def _host_like_machines(nodes: list[Node]) -> Iterator[str]:
    """A virtual machine's DMI name may be, or hold, a name that it goes by."""
    machines = {node.name: node.labels[MACHINE] for node in nodes if MACHINE in node.labels}
    hosts = {node.name: _host_words(node) for node in nodes if machines}
    everyones = set(chain.from_iterable(hosts.values()))
    for name, machine in machines.items():
        words = _words(machine)
        if words in everyones or any(host in words for host in hosts[name]):
            yield machine


def _host_words(node: Node) -> set[str]:
    names = {node.name, node.labels.get(HOSTNAME, ""), *node.host_names}
    return {_words(part) for name in names for part in (name, name.partition(".")[0]) if part}


def _words(name: str) -> str:
    return f"-{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')}-"
