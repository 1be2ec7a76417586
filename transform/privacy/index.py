"""What redacting one object has to know of the others, gathered before either pass."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from ghostgpu.transform.cluster.objects import HOSTNAME, MACHINE, Cluster, Node
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.keep_list import has_form, rules


class Index:
    def __init__(self, cluster: Cluster) -> None:
        nodes = cluster.nodes
        self.is_redacted = cluster.metadata.redacted
        self.kept_before = Globs(cluster.metadata.keep)
        self.node_names = {node.name for node in nodes}
        self.node_of_host = {node.labels.get(HOSTNAME, node.name): node.name for node in nodes}
        self.host_like_machines = set(_host_like_machines(nodes))
        self.label_values: dict[str, set[str]] = defaultdict(set)
        for key, value in set(chain.from_iterable(node.labels.items() for node in nodes)):
            self.label_values[key].add(value)
        self.products = {
            attribute.text
            for piece in cluster.slices
            if piece.driver in rules("names.drivers")
            for device in piece.devices
            if (attribute := device.attributes.get("productName"))
        }
        self.products = {name for name in self.products if has_form(name, "hardware_name")}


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
