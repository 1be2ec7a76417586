"""A cluster under the names that a report shows. Sentences and commands are made from it."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from msgspec.structs import replace

from ghostgpu.snapshot.memo import cache_by
from ghostgpu.snapshot.model import marks, phrases
from ghostgpu.snapshot.model.dra import Request
from ghostgpu.snapshot.structs import LabelSelector
from ghostgpu.transform.cluster.objects import HOSTNAME, NAMESPACE_NAME, Cluster, Device, Node
from ghostgpu.transform.privacy.keep_list import rules
from ghostgpu.transform.privacy.policy import NAME_FORMS
from ghostgpu.transform.workloads.pins import node_renamer

_Names = Mapping[str, str]
_NOT_NAMES = ("n", "taint", "resource")


def with_names(cluster: Cluster, nodes: _Names, hosts: _Names, others: _Names) -> Cluster:
    """Each table is by alias. `hosts` has the hostname labels that are not their node's name.

    Every list keeps its order, because SQL knows nodes and pods by their place.
    """

    def own_labels(node: Node) -> dict[str, str]:
        if (host := node.labels.get(HOSTNAME)) is None:
            return node.labels
        return node.labels | {HOSTNAME: hosts.get(host) or nodes.get(host, host)}

    def devices(given: list[Device]) -> list[Device]:
        return [renamed(each) if each.node_name or each.node_selector else each for each in given]

    renamed = node_renamer(
        {alias: [name] for alias, name in nodes.items()},
        {alias: [host] for alias, host in hosts.items()},
        own_labels=own_labels,
        devices=devices,
        referred_name=lambda given: nodes.get(given.name) or others.get(given.name, given.name),
        slice_pool_name=lambda name: nodes.get(name, name),
        slice_pool=lambda held: nodes.get(held.slice_pool, held.slice_pool),
        **(_object_rules({**nodes, **others}) if others else {}),
    )
    return replace(
        cluster,
        nodes=list(map(renamed, cluster.nodes)),
        slices=list(map(renamed, cluster.slices)),
        objects={stored: list(map(renamed, items)) for stored, items in cluster.objects.items()},
    )


def _object_rules(names: _Names) -> dict[str, marks.Rule]:
    def name(alias: str) -> str:
        return names.get(alias, alias)

    def path(aliases: str) -> str:
        return "/".join(map(name, aliases.split("/")))

    def quota_key(key: str) -> str:
        """It may begin with a StorageClass."""
        first, dot, rest = key.partition(".")
        return name(first) + dot + rest

    def blank(kind: str, text: str) -> str:
        if kind == "amounts":
            return ",".join(map(quota_key, text.split(",")))
        return text if kind in _NOT_NAMES else path(text)

    @cache
    def phrase(text: str) -> str:
        whole = (each.renamed(blank) for each in phrases.phrases_in(text) if each.text == text)
        return next(whole, text)

    def request(given: Request) -> Request:
        return replace(
            given,
            name=path(given.name),
            exactly=given.exactly and request(given.exactly),
            first_available=list(map(request, given.first_available)),
        )

    label = partial(_label_value, name)
    return {
        **dict.fromkeys(("own", "name", "namespace", "container"), name),
        "owner": lambda group: name(group.owner),
        "request_name": path,
        "claim_requests": lambda claim: list(map(request, claim.requests)),
        "quota_amounts": lambda given: {quota_key(key): each for key, each in given.items()},
        "phrases": lambda given: list(map(phrase, given.phrases)),
        "counted_phrases": lambda given: {phrase(text): n for text, n in given.reasons.items()},
        "labels": cache_by(id, lambda given: {k: label(k, v) for k, v in given.items()}),
        "label_selector": partial(_selector, label),
    }


def _label_value(name: Callable[[str], str], key: str, value: str) -> str:
    is_name = key == NAMESPACE_NAME or rules("labels.workload").form_of(key) in NAME_FORMS
    return name(value) if is_name else value


def _selector(label: Callable[[str, str], str], given: LabelSelector) -> LabelSelector:
    return replace(
        given,
        match_labels={key: label(key, value) for key, value in given.match_labels.items()},
        match_expressions=[
            replace(each, values=[label(each.key, value) for value in each.values])
            for each in given.match_expressions
        ],
    )
