"""`why`, from end to end: detect what is stuck, put it to the rules, and gather their answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.json import encode

from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.objects import Message, Object
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.causes import rules as rules
from ghostgpu.transform.causes.answers import Cause, Fix, NodeCards, State, Stuck, Why
from ghostgpu.transform.causes.case import Case, Subject
from ghostgpu.transform.causes.commands import spelled
from ghostgpu.transform.causes.detection import Finder, StuckPod
from ghostgpu.transform.causes.fixes import Proposal, Shortfall
from ghostgpu.transform.causes.groups import with_queues
from ghostgpu.transform.causes.inputs import Inputs
from ghostgpu.transform.causes.moves import Mover
from ghostgpu.transform.causes.narrowing import Narrowing
from ghostgpu.transform.causes.offline import node_cards, offline_cards
from ghostgpu.transform.causes.room import move_pods
from ghostgpu.transform.causes.rule import Found, causes_of, deepest_first
from ghostgpu.transform.fitting.batches import offer_batch, requests_at_once
from ghostgpu.transform.fitting.likeness import leveller
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.owners import Named

_JUDGED_HERE = (
    "pod affinity",
    "pod anti-affinity",
    "anti-affinity of running pods",
    "topology spread",
)


class Explainer:
    """Of a fleet that has been `shown`. `applied` has what each value of --apply stands for."""

    def __init__(self, fleet: Fleet, *, real_names: bool) -> None:
        self._fleet = fleet
        self._real_names = real_names
        self._case = Case(fleet)
        self._inputs = Inputs(self._case)
        self.applied: dict[str, Object] = {}

    def why(self, namespace: str | None = None, only: Sequence[str] = ()) -> Why:
        fleet, cluster, owners = self._fleet, self._fleet.cluster, self._case.owners
        finder = Finder(cluster, owners)
        found = finder.asked(fleet.asked) if fleet.asked else finder.stuck()
        everything = list(with_queues(found, cluster, owners, is_asked=bool(fleet.asked)))
        narrowing = Narrowing(fleet, owners, namespace, only)
        waiting = list(filter(narrowing.wants, everything))
        by_workload: dict[Named, list[StuckPod]] = defaultdict(list)
        for each in waiting:
            by_workload[each.workload].append(each)
        has_workloads = bool(everything or cluster.all_pods or cluster.was_listed(Pod))
        findings = [each for each in fleet.findings if each.pool is None]
        stuck: list[Stuck] = []
        self._open: set[str] = set()
        for batch in self._batches(list(by_workload.values())):
            stuck += self._explained(batch)
        findings += self._findings(waiting, has_workloads, self._open)
        findings += narrowing.findings(everything, waiting) if has_workloads else ()
        stuck.sort(key=lambda each: (each.namespace, each.kind, each.name))
        tag = fleet.alias_tag(real_names=self._real_names)
        return Why(stuck, findings, offline_cards(self._case), has_workloads, tag)

    def node_cards(self) -> list[NodeCards]:
        return node_cards(self._case)

    def _batches(self, workloads: list[list[StuckPod]]) -> Iterator[list[list[Subject]]]:
        """The database holds each until the next is taken."""
        fleet, inputs = self._fleet, self._inputs
        if len(workloads) > requests_at_once(fleet.cluster):
            fleet.database.expect(len(workloads) * len(fleet.cluster.nodes))
            inputs.spec_of = leveller(fleet, "cause_slack")
            workloads.sort(key=lambda w: (encode(inputs.spec_of(w[0].pod)), w[0].pod.namespace))
        while workloads:
            offer_batch(fleet, partial(inputs.offer, workloads))
            yield (batch := inputs.subjects())
            workloads = workloads[len(batch) :]

    def _explained(self, batch: list[list[Subject]]) -> Iterator[Stuck]:
        entries = []
        for subjects in batch:
            found = [each for subject in subjects for each in causes_of(subject, self._case)]
            if found:
                causes = deepest_first(found)
                own = [each for each in causes if each.subject is causes[0].subject]
                shortfall = Shortfall.of(own[0].subject, [each.rule.code for each in own])
                entries.append((causes, own, shortfall, subjects))
            for s in subjects:
                if s.state == "asked" and not any(f.subject is s for f in found):
                    exact = all(n.is_exact for n in self._case.devices.needs(s.pod))
                    self._open |= {
                        p
                        for p in s.verdict.open_points
                        if p not in _JUDGED_HERE and not (p == "claims" and exact)
                    }
        # Last, since trying where other pods could go replaces the facts.
        movable = [s for _, own, s, _ in entries if any(move_pods in f.rule.fixes for f in own)]
        mover = Mover(self._fleet, [(each.subject.pod, each.crowded) for each in movable])
        for causes, own, shortfall, subjects in entries:
            shortfall.mover = mover
            yield _entry(causes, subjects, self._fixes(own, shortfall))

    def _fixes(self, causes: list[Found], shortfall: Shortfall) -> list[tuple[str, Fix]]:
        """Each with the code of the cause that it is for. One that is blocked comes last."""
        code_of = {make: found.rule.code for found in causes[::-1] for make in found.rule.fixes}
        makers = dict.fromkeys(make for found in causes for make in found.rule.fixes)
        fixes = [
            (code_of[make], self._fix(each))
            for make in makers
            for each in make(shortfall, self._case)
        ]
        return sorted(fixes, key=lambda pair: bool(pair[1].blocked_by))

    def _fix(self, proposal: Proposal) -> Fix:
        summary, steps, changes, blocked_by, applied = proposal
        if applied:
            self.applied[changes[-1]] = applied
        return Fix(summary, spelled(steps), tuple(changes), blocked_by=blocked_by)

    def _findings(
        self, waiting: list[StuckPod], has_workloads: bool, open_points: set[str]
    ) -> Iterator[Finding]:
        cluster = self._fleet.cluster
        if not has_workloads:
            yield warning(
                "no-workloads",
                "The input shows no pod, so it cannot say what is stuck. Take the snapshot with "
                "--workloads, or give a workload with -f.",
            )
        elif any(each.pod.form and not each.queued for each in waiting):
            yield note(
                "paste-partial",
                "A paste shows no pod's affinity, claims, gates or scheduler, and a table shows no "
                "requests. `ghostgpu why` on the cluster itself sees them all.",
            )
        elif cluster.pods and not cluster.metadata.listed and not self._fleet.asked:
            yield note(
                "case-partial",
                "The input may lack pods, container states, controllers and Events, so a cause "
                "in those is not seen. Take it again with `ghostgpu snapshot --workloads`.",
            )
        if points := sorted(open_points):
            yield note(
                "not-settled",
                f"No cause was found for a workload, but {', '.join(points)} could not be judged. "
                "`ghostgpu replay` asks a real scheduler.",
            )


def _entry(causes: list[Found], subjects: list[Subject], fixes: list[tuple[str, Fix]]) -> Stuck:
    by_code: dict[str, Cause] = {}
    advice = []
    fixed = {code for code, fix in fixes if not fix.blocked_by}
    for rule, _, told in causes:
        if kept := by_code.get(rule.code):
            kept.objects = list(dict.fromkeys([*kept.objects, *told.objects]))
            continue
        by_code[rule.code] = Cause(rule.code, rule.gate, told.basis, told.summary, [*told.objects])
        # Where no change is known to remove a cause, a person has to look.
        if rule.code not in fixed:
            steps = [told.command] if told.command else []
            advice.append(Fix(told.advice or rule.advice, spelled(steps)))
    lead = 0 if causes[0].rule.code in fixed else 1
    subjects = [s for s in subjects if any(each.subject is s for each in causes)]
    members = [each for subject in subjects for each in subject.members]
    counts: Counter[State] = Counter()
    for each in members:
        counts[each.state] += each.number
    workload = members[0].workload
    return Stuck(
        workload.kind,
        workload.namespace or "",
        workload.name,
        pods=sorted(each.pod.name for each in members if each.pod.name),
        causes=list(by_code.values()),
        fixes=list(dict.fromkeys([*advice[:lead], *(fix for _, fix in fixes), *advice[lead:]])),
        counts=dict(counts),
        age_seconds=max(each.pod.age for each in members) or None,
        said=list(dict.fromkeys(text for each in subjects for text in _said(each.members[0]))),
    )


def _said(found: StuckPod) -> Iterator[str]:
    sources: list[Pod | Message] = [found.pod, *found.said]
    for each in sources:
        reasons = getattr(each, "reasons", {})
        if reasons and found.pod.reasons and each is not found.pod:
            continue
        known = (phrases.spelled(reasons), *each.phrases)
        told = (t for t in known if t not in ("", phrases.OTHER) and not t.startswith("0/"))
        if text := each.message or "; ".join(told):
            yield text
