"""Numbers what is stuck for SQL, so that like pods are reasoned about once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from msgspec.json import encode

from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.controllers import DaemonSet
from ghostgpu.snapshot.model.events import Report
from ghostgpu.snapshot.model.objects import Said
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER, Pod, PodSpec
from ghostgpu.snapshot.workloads.intake import PARTIAL
from ghostgpu.transform.causes import surroundings
from ghostgpu.transform.causes.devices import Devices
from ghostgpu.transform.causes.gangs import Gangs
from ghostgpu.transform.causes.peers import Peers
from ghostgpu.transform.causes.quotas import Quotas
from ghostgpu.transform.causes.waiting import FRESH, Waiting
from ghostgpu.transform.causes.wants import accelerator, want_of
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.fitting.inputs import Ask, providers, rows_by_node
from ghostgpu.transform.inference.database import Provider
from ghostgpu.transform.inference.shared_cards import share_card_rows
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.owners import Named, Owners
from ghostgpu.transform.workloads.questions import preemptors

_Row = dict[str, Any]
_PARTIAL = ("described", "node-stand-in", "selector-used", *PARTIAL)
_VERDICTS = ("FailedScheduling", "Unschedulable", "Pending", "Inadmissible", "NotReady")
# Labels, gates and schedulers that mean that a queue has a say.
_QUEUES = {"kueue.x-k8s.io/": "Kueue", "kai": "KAI", "runai": "KAI", "volcano": "Volcano"}


class Inputs:
    def __init__(self, cluster: Cluster, owners: Owners) -> None:
        self._cluster = cluster
        self._owners = owners
        self._caveats, self._devices = Caveats(cluster), Devices(cluster)
        self._peers, self._quotas = Peers(cluster), Quotas(cluster)
        self._numbers = cluster.node_numbers()
        self._holders = list(surroundings.holder_rows(cluster, owners))
        self._families = {row["family"] for row in self._holders}
        self._schedulers = {
            pod.spec.scheduler_name for pod in cluster.all_pods if pod.node or pod.reasons
        }
        self._preemptors = preemptors(cluster)
        self._is_first = True
        self.spec_of: Callable[[Pod], PodSpec] = attrgetter("spec")
        self.begin_batch()

    def begin_batch(self) -> None:
        """Subjects and asks are numbered anew."""
        self._gangs = Gangs(self._cluster, self._ask)
        self._asks: dict[Hashable, tuple[int, Ask]] = {}
        self._subjects: dict[bytes, int] = {}
        self._rows: dict[str, list[_Row]] = defaultdict(list)

    @property
    def size(self) -> int:
        """How many rows SQL will have for each proxy."""
        return max(len(self._asks), len(self._subjects))

    @property
    def rows_by_node(self) -> int:
        own = sum(len(self._rows[each]) for each in ("src_device_needs", "src_peer_rules"))
        return own + rows_by_node([ask for _, ask in self._asks.values()])

    def subject(self, found: Waiting) -> int:
        pod = found.pod
        said = list(self._said(found))
        is_unborn = found.state in ("asked", "unmade")
        quotas = list(self._quotas.rows(pod)) if is_unborn and pod.form != "listed" else []
        family = self._owners.family(pod)
        is_rolling = family is not None and family in self._families
        stopped = pod.stopped
        row = {
            "ask": None if pod.form == "listed" else self._ask(pod),
            "state": found.state,
            "namespace": pod.namespace,
            "pods": found.asked_together or found.number,
            "node": self._numbers.get(pod.node),
            "node_name": pod.node or None,
            "nominated_node": pod.nominated_node if pod.key in self._preemptors else None,
            "family": family if is_rolling else None,
            "controller": pod.controller if is_rolling else None,
            "created": pod.created if is_rolling else None,
            "form": pod.form or None,
            "reason": pod.reason or None,
            "trouble": stopped and surroundings.container_text(stopped),
            "is_init": bool(stopped and stopped.is_init),
            "is_fresh": pod.age == FRESH,
            "open_points": self._caveats.of(pod, "undecided"),
            "sees_all_nodes": self._sees_all_nodes(said),
            **self._gates(found),
        }
        holds = [
            hold._asdict() | {"place": place, "program": waiter.program, "remedy": None}
            for waiter in filter(None, [found.waiter])
            for place, hold in enumerate(waiter.holds)
        ]
        if found.waiter:
            gang = self._gangs.number(found.waiter)
            row |= {"is_queued": True, "gang": gang, "is_suspended": False, "gates": []}
        key = encode([row, said, quotas, holds])
        if key not in self._subjects:
            number = {"subject": self._subjects.setdefault(key, len(self._subjects))}
            for source, rows in (
                ("src_subjects", [row]),
                ("src_said", said),
                ("src_quotas", quotas),
                ("src_holds", holds),
            ):
                self._rows[source] += (each | number for each in rows)
        return self._subjects[key]

    def ask_of(self, subject: int) -> int | None:
        ask: int | None = self._rows["src_subjects"][subject]["ask"]
        return ask

    def _gates(self, found: Waiting) -> _Row:
        spec, controller = found.pod.spec, found.controller
        signs = [
            *spec.gates,
            *found.pod.labels,
            *(controller.metadata.labels if controller else ()),
        ]
        signs = [each for each in signs if "kueue" in each] + [spec.scheduler_name]
        return {
            "is_suspended": bool(controller and controller.spec.suspend),
            "gates": spec.gates or [""] * (found.pod.reason == phrases.GATED),
            "queue": next(
                (name for sign, name in _QUEUES.items() if any(s.startswith(sign) for s in signs)),
                None,
            ),
            "missing_class": self._caveats.admission.lacking_class(spec),
            "scheduler": spec.scheduler_name,
            "has_scheduler_spoken": spec.scheduler_name in (DEFAULT_SCHEDULER, *self._schedulers),
        }

    def _sees_all_nodes(self, said: list[_Row]) -> bool:
        cluster = self._cluster
        if any(gap.code == "selector-used" for gap in cluster.metadata.gaps) or not cluster.nodes:
            return False
        counts = [
            int(row["names"][0])
            for row in said
            if row["meaning"] == "nodes" and row["names"][0].isdecimal()
        ]
        if counts and not cluster.was_listed(Pod):
            return min(counts) <= len(cluster.nodes)
        return not any(gap.code in _PARTIAL for gap in cluster.metadata.gaps)

    def _said(self, found: Waiting) -> Iterator[_Row]:
        """A pod's own verdict is newer than that of any Event."""
        pod, events = found.pod, list(found.said)
        for claim in (each.name for each in self._caveats.volumes.of(pod) if each.state != "bound"):
            events += self._owners.events.get(
                Named("PersistentVolumeClaim", pod.namespace, claim), ()
            )
        for phrase in phrases.phrases_in(
            "; ".join(text for each in events for text in each.phrases)
        ):
            if phrase.meaning == "scale-nominated":
                events += self._owners.events.get(Named("NodeClaim", None, phrase.names[0]), ())
        own: list[Pod | Said] = [pod] if pod.reason else []
        for each in (*own, *events):
            source = getattr(each, "source", "")
            is_scheduler = each is pod or (each.reason in _VERDICTS and source != "karpenter")
            is_about_pod = isinstance(each, Report) and each.subject.kind == "Pod"
            if is_scheduler and is_about_pod and pod.reasons:
                continue
            where = {
                "reason": each.reason,
                "source": source,
                "is_verdict": is_scheduler and not pod.node,
            }
            yield where | {"meaning": None}
            counted = [
                (phrases.scheduler_phrase(text), n)
                for text, n in getattr(each, "reasons", {}).items()
            ]
            for phrase, nodes in [
                *counted,
                *((p, 0) for p in phrases.phrases_in("; ".join(each.phrases))),
            ]:
                is_cards = phrase.meaning == "resource" and bool(accelerator(phrase.names[0]))
                meaning = "short-of-cards" if is_cards else phrase.meaning
                yield where | {
                    "meaning": meaning,
                    "text": phrase.text,
                    "names": phrase.names,
                    "nodes": nodes,
                }

    def _ask(self, pod: Pod) -> int:
        ask, mounts = Ask.of(pod, self._caveats), self._caveats.volumes.of(pod)
        ask = ask._replace(spec=self.spec_of(pod))
        needs = list(self._devices.needs(pod))
        has_peers = bool(pod.spec.affinity or pod.spec.spread) or self._caveats.is_repelled(pod)
        more = ([(m.name, m.state) for m in mounts], needs, has_peers and pod.labels)
        key = encode([ask, pod.namespace if any(more) else "", more])
        if key not in self._asks:
            self._asks[key] = len(self._asks), ask
            want = want_of(pod)
            wants = (want._asdict() if want else {}) | {"wants_cards": bool(want or pod.claims)}
            volumes = [
                {
                    "claim": m.name,
                    "state": m.state,
                    "is_pinned": any(m.requirements()),
                    "is_provisioning": bool(
                        m.claim
                        and m.state == "waiting"
                        and m.claim.metadata.annotations.selected_node
                    ),
                }
                for m in mounts
                if m.name
            ]
            for source, rows in (
                ("src_wants", [wants]),
                ("src_ask_volumes", volumes),
                ("src_device_needs", [each | {"need": n} for n, each in enumerate(needs)]),
                (
                    "src_peer_rules",
                    [each | {"rule": n} for n, each in enumerate(self._peers.rules(pod))]
                    if has_peers
                    else [],
                ),
            ):
                self._rows[source] += (each | {"ask": len(self._asks) - 1} for each in rows)
        return self._asks[key][0]

    def providers(self) -> dict[str, Provider]:
        """Once every subject has been numbered."""
        cluster, rows = self._cluster, self._rows
        for each in cluster[DaemonSet] if self._subjects else ():
            if (template := each.spec.template) and template.part:
                where = {"namespace": each.key[0], "name": each.key[1], "part": template.part}
                rows["src_daemon_sets"].append(where | {"ask": self._ask(template)})
        if self._is_first:
            self._is_first = False
            rows |= self._surroundings()
        rows["src_claimable_devices"] = (
            list(self._devices.rows()) if rows["src_device_needs"] else []
        )
        keys = {each["key"] for each in rows["src_peer_rules"]}
        given = providers(cluster, [ask for _, ask in self._asks.values()], None, keys)
        given["src_gangs"] = self._gangs.rows
        given["src_node_traits"] = methodcaller("rows", "node_traits")
        return given | {name: partial(_given, rows[name]) for name in {*_SOURCES, *rows}}

    def _surroundings(self) -> dict[str, list[_Row]]:
        """What is the same for every batch."""
        cluster = self._cluster

        def heard(texts: list[str]) -> list[_Row]:
            found = phrases.phrases_in("; ".join(texts))
            return [{"meaning": each.meaning, "text": each.text} for each in found]

        pools = surroundings.node_pool_rows(cluster, self._owners)
        rows = {
            "src_card_holders": self._holders,
            "src_stack": list(surroundings.stack_rows(cluster)),
            "src_seen_nodes": surroundings.nodes_with_all_pods(cluster),
            "src_node_pools": [row | {"said": heard(row["said"])} for row in pools],
        }
        if cluster.has_only_sums:
            rows["src_share_cards"] = share_card_rows(cluster, at_likeliest=True)
        return rows


def _given(rows: list[_Row], _: object) -> list[_Row]:
    return rows


_SOURCES = [
    "src_subjects",
    "src_said",
    "src_quotas",
    "src_holds",
    "src_wants",
    "src_ask_volumes",
    "src_device_needs",
    "src_peer_rules",
    "src_daemon_sets",
    "src_claimable_devices",
]
