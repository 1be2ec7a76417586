"""Puts what is stuck to the SQL, and names what comes back."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.json import encode

from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.model import phrases
from ghostgpu.snapshot.model.objects import Object, Said
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.causes.answers import (
    Cause,
    Fix,
    Holding,
    NodeCards,
    Offline,
    Stuck,
    Why,
)
from ghostgpu.transform.causes.fixes import Fixer, Need
from ghostgpu.transform.causes.inputs import Inputs
from ghostgpu.transform.causes.narrowing import Narrowing
from ghostgpu.transform.causes.queueing import with_queues
from ghostgpu.transform.causes.waiting import Finder, Waiting
from ghostgpu.transform.fitting.batches import Offered, asks_at_once, offer_batch
from ghostgpu.transform.fitting.likeness import leveller
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.owners import Named, Owners

_Row = dict[str, Any]
_Found = list[tuple[Waiting, int]]
"""What is stuck of one workload, each with the number of its subject."""
_BLANK = re.compile(r"<(namespace|pod|workload)>")


class Explainer:
    def __init__(self, fleet: Fleet, *, real_names: bool) -> None:
        self._fleet = fleet
        self._real_names = real_names
        self._owners = Owners(fleet.cluster)
        self._inputs = Inputs(fleet.cluster, self._owners)
        self._text = fleet.translator(real=real_names)
        self.applied: dict[str, Object] = {}

    def _named(self, named: Named) -> Named:
        return Named(
            named.kind, named.namespace and self._text(named.namespace), self._text(named.name)
        )

    def why(self, namespace: str | None = None, only: Sequence[str] = ()) -> Why:
        fleet, cluster = self._fleet, self._fleet.cluster
        finder = Finder(cluster, self._owners)
        found = finder.asked(fleet.asked) if fleet.asked else finder.stuck()
        everything = list(with_queues(found, cluster, self._owners, is_asked=bool(fleet.asked)))
        narrowing = Narrowing(fleet, self._owners, namespace, only)
        waiting = list(filter(narrowing.wants, everything))
        alike = Counter((each.workload, id(each.pod.spec)) for each in waiting if each.pod.name)
        by_workload: dict[Named, list[Waiting]] = defaultdict(list)
        for each in waiting:
            together = alike[each.workload, id(each.pod.spec)] if each.state == "asked" else 0
            by_workload[each.workload].append(each._replace(asked_together=together))
        has_workloads = bool(everything or cluster.all_pods or cluster.was_listed(Pod))
        findings = [each for each in fleet.findings if each.pool is None]
        stuck, open_points = [], set()
        for batch in self._batches(list(by_workload.values())):
            rows = fleet.database.rows("unsettled") if batch else []
            open_points |= {each for row in rows for each in row["open_points"]}
            stuck += self._explained(batch)
        findings += self._findings(waiting, has_workloads, open_points)
        findings += narrowing.findings(everything, waiting) if has_workloads else ()
        offline = [
            Offline(row["pool"], row["reason"], row["cards"], list(map(self._text, row["nodes"])))
            for row in fleet.database.rows("offline_cards")
        ]
        stuck.sort(key=lambda each: (each.namespace, each.kind, each.name))
        return Why(
            stuck, findings, offline, has_workloads, fleet.alias_tag(real_names=self._real_names)
        )

    def _batches(self, workloads: list[list[Waiting]]) -> Iterator[list[_Found]]:
        """Whole workloads, which the database holds until the next batch is taken."""
        inputs, cluster, database = self._inputs, self._fleet.cluster, self._fleet.database
        if len(workloads) > asks_at_once(cluster):
            database.provide(inputs.providers())
            database.expect(len(workloads) * len(cluster.nodes))
            inputs.spec_of = leveller(self._fleet, "cause_slack")
            workloads.sort(key=lambda w: (encode(inputs.spec_of(w[0].pod)), w[0].pod.namespace))
        batch: list[_Found] = []

        def offer(most: int) -> Offered:
            batch.clear()
            inputs.begin_batch()
            for waiting in workloads:
                if inputs.size >= most:
                    break
                batch.append([(each, inputs.subject(each)) for each in waiting])
            database.provide(inputs.providers())
            return Offered(inputs.size, inputs.rows_by_node)

        while True:
            offer_batch(self._fleet, offer)
            yield batch
            if not (workloads := workloads[len(batch) :]):
                return

    def _explained(self, batch: list[_Found]) -> list[Stuck]:
        causes: dict[int, list[_Row]] = defaultdict(list)
        for row in self._fleet.database.rows("causes") if batch else ():
            row["cause"] = self._cause(row)
            causes[row["subject"]].append(row)
        explained = ([pair for pair in found if causes[pair[1]]] for found in batch)
        entries = [found for found in explained if found]
        needs = self._needs(entries, causes)
        # Last, since trying where other pods could go replaces the asks.
        fixer = Fixer(self._fleet, self._text, needs)
        stuck = [
            self._entry(found, causes, fixer.fixes(need))
            for found, need in zip(entries, needs, strict=True)
        ]
        self.applied |= fixer.applied
        return stuck

    def _cause(self, row: _Row) -> Cause:
        objects = [self._named(Named(**each)) for each in row["objects"] or ()]
        return Cause(row["code"], row["gate"], row["basis"], self._text(row["summary"]), objects)

    def _needs(self, entries: list[_Found], causes: dict[int, list[_Row]]) -> list[Need]:
        """Of each workload's pods that have the deepest cause."""
        nodes: dict[int | None, dict[str | None, list[_Row]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for row in self._fleet.database.rows("fix_nodes") if entries else ():
            nodes[row["ask"]][row["code"]].append(row)
        needs = []
        for found in entries:
            first, subject = min(found, key=lambda pair: causes[pair[1]][0]["rank"])
            alike = [each for each, number in found if number == subject]
            is_placed = first.state in ("rejected", "starting")
            rows = nodes[None if is_placed else self._inputs.ask_of(subject)]
            wanted = (first.waiter and first.waiter.together) or sum(each.number for each in alike)
            lacking = max(wanted - sum(row["copies"] for row in rows.get(None, ())), 1)
            names = [each.pod.name for each in alike if each.state == "pending"]
            needs.append(
                Need(first, lacking, names, [row["code"] for row in causes[subject]], rows)
            )
        return needs

    def _entry(
        self, found: _Found, causes: dict[int, list[_Row]], mends: list[tuple[str, Fix]]
    ) -> Stuck:
        first_of = {subject: each for each, subject in reversed(found)}
        rows = [(row, each) for subject, each in first_of.items() for row in causes[subject]]
        by_code: dict[str, tuple[_Row, Waiting, Cause]] = {}
        for row, each in sorted(rows, key=lambda pair: (pair[0]["rank"], pair[0]["subject"])):
            kept = by_code.setdefault(
                row["code"], (row, each, msgspec.structs.replace(row["cause"]))
            )[2]
            if kept.objects is not row["cause"].objects:
                kept.objects = list(dict.fromkeys(kept.objects + row["cause"].objects))
        # Where no change is known to mend a cause, a person has to look.
        mended = {code for code, fix in mends if not fix.blocked_by}
        advice = [
            (c, self._advice(row, each)) for c, (row, each, _) in by_code.items() if c not in mended
        ]
        is_first = next(iter(by_code)) not in mended
        fixes = [fix for _, fix in (*advice[:is_first], *mends, *advice[is_first:])]
        counts: Counter[Any] = Counter()
        for each, _ in found:
            counts[each.state] += each.number
        named = self._named(found[0][0].workload)
        return Stuck(
            named.kind,
            named.namespace or "",
            named.name,
            pods=sorted(self._text(each.pod.name) for each, _ in found if each.pod.name),
            causes=[cause for _, _, cause in by_code.values()],
            fixes=list(dict.fromkeys(fixes)),
            counts=dict(counts),
            age_seconds=max(each.pod.age for each, _ in found) or None,
            said=list(
                dict.fromkeys(text for each in first_of.values() for text in self._said(each))
            ),
        )

    def _said(self, found: Waiting) -> Iterator[str]:
        sources: list[Pod | Said] = [found.pod, *found.said]
        for each in sources:
            reasons = getattr(each, "reasons", {})
            if reasons and found.pod.reasons and each is not found.pod:
                continue
            known = (phrases.spelled(reasons), *each.phrases)
            told = (t for t in known if t not in ("", phrases.OTHER) and not t.startswith("0/"))
            if text := each.message or self._text("; ".join(told)):
                yield text

    def _advice(self, row: _Row, found: Waiting) -> Fix:
        workload = found.workload
        blanks = {
            "namespace": workload.namespace or "",
            "pod": found.pod.name,
            "workload": f"{workload.kind.lower()}/{workload.name}",
        }
        # A pod that has not been made has no name, so its workload is what can be looked at.
        text = row["command"] or ""
        if "maxSurge" in text and workload.kind != "Deployment":
            text = ""
        text = (
            text
            if found.pod.name and found.state != "asked"
            else text.replace("pod/<pod>", "<workload>")
        )
        words = [
            self._text(_BLANK.sub(lambda blank: blanks[blank[1]], word)) for word in text.split()
        ]
        command = " ".join(word if word == ">" else shlex.quote(word) for word in words)
        return Fix(self._text(row["advice"]), command or None)

    def _findings(
        self, waiting: list[Waiting], has_workloads: bool, open_points: set[str]
    ) -> Iterator[Finding]:
        cluster = self._fleet.cluster
        if not has_workloads:
            yield warning(
                "no-workloads",
                "The input shows no pod, so it cannot say what is stuck. Take the snapshot with "
                "--workloads, or give a workload with -f.",
            )
        elif any(each.pod.form and not each.waiter for each in waiting):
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

    def node_cards(self) -> list[NodeCards]:
        """After `why`."""
        rows = self._fleet.database.rows("card_use")
        for row in rows:
            row["name"] = self._text(row["name"])
            row["held"] = [
                Holding(each["holder"] and self._named(Named(**each["holder"])), each["units"])
                for each in row["held"]
            ]
        return [NodeCards(**row) for row in rows]
