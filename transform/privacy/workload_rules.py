"""What becomes of each field of a pod, a namespace, a priority class and a budget."""

from collections import Counter
from collections.abc import Callable

from ghostgpu.snapshot.workloads.objects import (
    Affinity,
    Budget,
    HostPort,
    Namespace,
    NodeAffinity,
    Pod,
    PodAffinity,
    PodSpec,
    PodTerm,
    PriorityClass,
    Spread,
)
from ghostgpu.transform.cluster.objects import Taint
from ghostgpu.transform.privacy import selectors
from ghostgpu.transform.privacy.claim_rules import request_name
from ghostgpu.transform.privacy.fleet_rules import class_name
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.keep_list import rules
from ghostgpu.transform.privacy.policy import Policy
from ghostgpu.transform.workloads import messages

_POLICIES = ("Honor", "Ignore")


def namespace(given: Namespace, policy: Policy) -> Namespace:
    labels = policy.each(given.labels, policy.workload_label)
    return rebuilt(given, name=policy.namespace(given.name), labels=labels)


def priority_class(given: PriorityClass, policy: Policy) -> PriorityClass:
    return rebuilt(
        given,
        name=_priority_name(given.name, policy),
        value=given.value,
        never_preempts=given.never_preempts,
        is_default=given.is_default,
    )


def _priority_name(name: str, policy: Policy) -> str:
    return name and policy.name("names.priority_classes", "priority", name)


def budget(given: Budget, policy: Policy) -> Budget:
    return rebuilt(
        given,
        namespace=policy.namespace(given.namespace),
        name=policy.alias("budget", given.name),
        selector=selectors.label_selector(given.selector, policy),
        disruptions_allowed=given.disruptions_allowed,
    )


def pod(given: Pod, policy: Policy) -> Pod:
    alias, index, kind = policy.alias, policy.index, given.controller_kind
    return rebuilt(
        given,
        namespace=policy.namespace(given.namespace),
        name=alias("pod", given.name),
        spec=policy.once(_spec, given.spec),
        labels=policy.each(given.labels, policy.workload_label),
        controller_kind=kind and policy.name("names.controllers", "value", kind),
        controller=given.controller and alias("controller", given.controller),
        created=index.order_of_creation[given.created],
        started=index.order_of_start[given.started],
        node=policy.node_name(given.node),
        nominated_node=policy.node_name(given.nominated_node),
        is_terminating=given.is_terminating,
        is_preempted=given.is_preempted,
        claims=[
            rebuilt(
                each,
                name=request_name(each.name, policy),
                claim=each.claim and alias("claim", each.claim),
                template=each.template and alias("template", each.template),
            )
            for each in given.claims
        ],
        reason=given.reason
        and (given.reason if given.reason in messages.REASONS else messages.OTHER),
        message="",
        reasons=_reasons(given, policy) if given.message or given.reasons else {},
    )


def _reasons(given: Pod, policy: Policy) -> dict[str, int]:
    def taint(text: str) -> str:
        key, _, value = text.partition(": ")
        safe = policy.taint(Taint(key or messages.OTHER, value, "NoSchedule"))
        return f"{safe.key}: {safe.value}" if safe else ""

    def within_namespace(kind: str) -> Callable[[str], str]:
        def both(text: str) -> str:
            space, slash, name = text.rpartition("/")
            return (slash and policy.namespace(space) + slash) + policy.alias(kind, name)

        return both

    names: dict[str, Callable[[str], str]] = {
        "resource": policy.resource_name,
        "class": lambda name: class_name(name, policy),
        "request": lambda name: request_name(name, policy),
        "name": lambda name: policy.alias("value", name),
        "claim": within_namespace("claim"),
        "pod": within_namespace("pod"),
        "taint": taint,
    }
    said = given.reasons
    if given.message and given.reason != messages.GATED:
        said = messages.counted_phrases(given.message)
    safe: Counter[str] = Counter()
    for phrase, count in said.items():
        safe[messages.renamed(phrase, lambda kind, text: names[kind](text))] += count
    return dict(sorted(safe.items()))


def _spec(given: PodSpec, policy: Policy) -> PodSpec:
    affinity, labels = given.affinity, given.node_selector.items()
    return rebuilt(
        given,
        requests=policy.each(given.requests, policy.resource),
        scheduler_name=policy.name("names.schedulers", "scheduler", given.scheduler_name),
        gates=[policy.name("names.gates", "gate", gate) for gate in given.gates],
        priority=given.priority,
        priority_class_name=_priority_name(given.priority_class_name, policy),
        never_preempts=given.never_preempts,
        node_selector=dict(sorted(selectors.node_label(*label, policy) for label in labels)),
        affinity=affinity and _affinity(affinity, policy),
        tolerations=selectors.tolerations(given.tolerations, policy),
        spread=[_spread(each, policy) for each in given.spread],
        host_ports=[_host_port(each, policy) for each in given.host_ports],
        has_volume_claims=given.has_volume_claims,
        is_in_pod_group=given.is_in_pod_group,
        required_features=[policy.feature(name) for name in given.required_features],
    )


def _affinity(given: Affinity, policy: Policy) -> Affinity:
    return rebuilt(
        given,
        node_affinity=given.node_affinity and _node_affinity(given.node_affinity, policy),
        pod_affinity=_pod_affinity(given.pod_affinity, policy),
        pod_anti_affinity=_pod_affinity(given.pod_anti_affinity, policy),
    )


def _node_affinity(given: NodeAffinity, policy: Policy) -> NodeAffinity:
    return rebuilt(
        given,
        required=selectors.node_selector(given.required, policy),
        preferred=[
            rebuilt(
                each, weight=each.weight, preference=selectors.node_term(each.preference, policy)
            )
            for each in given.preferred
        ],
    )


def _pod_affinity(given: PodAffinity | None, policy: Policy) -> PodAffinity | None:
    return given and rebuilt(
        given,
        required=[_pod_term(term, policy) for term in given.required],
        preferred=[
            rebuilt(
                each,
                weight=each.weight,
                pod_affinity_term=_pod_term(each.pod_affinity_term, policy),
            )
            for each in given.preferred
        ],
    )


def _pod_term(given: PodTerm, policy: Policy) -> PodTerm:
    return rebuilt(
        given,
        topology_key=policy.key(given.topology_key),
        label_selector=selectors.label_selector(given.label_selector, policy),
        namespaces=list(map(policy.namespace, given.namespaces)),
        namespace_selector=selectors.label_selector(given.namespace_selector, policy),
        match_label_keys=[],
        mismatch_label_keys=[],
    )


def _spread(given: Spread, policy: Policy) -> Spread:
    when = policy.one_of(given.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"))
    return rebuilt(
        given,
        max_skew=given.max_skew,
        topology_key=policy.key(given.topology_key),
        when_unsatisfiable=when,
        label_selector=selectors.label_selector(given.label_selector, policy),
        min_domains=given.min_domains,
        node_affinity_policy=policy.one_of(given.node_affinity_policy, _POLICIES),
        node_taints_policy=policy.one_of(given.node_taints_policy, _POLICIES),
        match_label_keys=[],
    )


def _host_port(given: HostPort, policy: Policy) -> HostPort:
    is_generic = not given.host_ip or given.host_ip in rules("names.addresses")
    return rebuilt(
        given,
        host_port=given.host_port,
        protocol=policy.one_of(given.protocol, ("TCP", "UDP", "SCTP")),
        host_ip=given.host_ip if is_generic else policy.alias("address", given.host_ip),
    )
