"""What would get a stuck workload started, the least disruptive first. No command is run."""

import json
import shlex
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from ghostgpu.snapshot.model.admission import ResourceQuota
from ghostgpu.snapshot.model.objects import Object
from ghostgpu.snapshot.model.registry import STORED
from ghostgpu.snapshot.quantity import from_whole, wholes
from ghostgpu.snapshot.wording import counted, some
from ghostgpu.transform.causes.answers import Fix
from ghostgpu.transform.causes.moving import Mover
from ghostgpu.transform.causes.quotas import Quotas
from ghostgpu.transform.causes.waiting import Waiting
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.queues.holds import Remedy

_Row = dict[str, Any]
SHORTAGES = ("cards-held", "other-resource")
_RESERVED = "ghostgpu.dev/reserved"
_EVICTION = {"apiVersion": "policy/v1", "kind": "Eviction"}


class Need(NamedTuple):
    """`found` speaks for so many `pods` that lack a place, whose `names` are those that exist."""

    found: Waiting
    pods: int
    names: list[str]
    codes: list[str]
    nodes: dict[str | None, list[_Row]]

    @property
    def is_short(self) -> bool:
        """Of room on any nodes. Room that is made node by node may not lie in one domain."""
        is_bound = self.found.waiter and self.found.waiter.levels
        return not is_bound and bool({*SHORTAGES, "fragmented", "gang"} & {*self.codes})

    @property
    def crowded(self) -> list[_Row]:
        rows = (row for code in (*SHORTAGES, None) for row in self.nodes.get(code, ()))
        return [row for row in rows if row["when_empty"] > row["copies"]]

    @property
    def target(self) -> str:
        return f"{self.found.workload.namespace}/{self.found.workload.name}"


class Fixer:
    """`applied` has the object that each value of `--apply` stands for."""

    def __init__(self, fleet: Fleet, text: Callable[[str], str], needs: list[Need]) -> None:
        self._fleet = fleet
        self._text = text
        self._nodes = fleet.cluster.nodes
        self._quotas = Quotas(fleet.cluster)
        self._mover = Mover(fleet, [(n.found.pod, n.crowded) for n in needs if n.is_short])
        self._pools = {node.name: pool for pool, nodes in fleet.members.items() for node in nodes}
        self.applied: dict[str, Object] = {}

    def fixes(self, need: Need) -> list[tuple[str, Fix]]:
        """Each with the code of the cause that it mends."""
        waiter = need.found.waiter
        holds = [each for each in (waiter.holds if waiter else ()) if not each.is_soft]
        if holds or "resource-quota" in need.codes:
            remedies = [(each.code, each.remedy) for each in holds if each.remedy]
            remedies += (("resource-quota", each) for each in self._more_quota(need))
            is_enough = len(holds) < 2 and len(need.codes) < 2
            rest = "" if is_enough else " That mends only one of its causes."
            return [(code, self._patch(remedy, rest)) for code, remedy in remedies]
        makers = {
            "cordoned": [self._uncordon],
            "taint": [self._tolerate, self._untaint],
            "wrong-resource": [self._rename],
            "too-large": [self._shrink],
        }
        found = [
            (c, fix) for c in makers if c in need.codes for make in makers[c] for fix in make(need)
        ]
        if need.is_short:
            code = next(c for c in need.codes if c in (*SHORTAGES, "fragmented", "gang"))
            found += (
                (code, f) for make in (self._shrink, self._move, self._add) for f in make(need)
            )
        # A fix for the first cause goes before one that only goes round it.
        return sorted(found, key=lambda pair: (bool(pair[1].blocked_by), pair[0] != need.codes[0]))

    def _fix(
        self, summary: str, command: str | None, *changes: str, blocked_by: str | None = None
    ) -> Fix:
        text = self._text
        return Fix(
            text(summary), command, tuple(map(text, changes)), None, blocked_by and text(blocked_by)
        )

    def _kubectl(self, *words: str) -> str:
        return shlex.join(["kubectl", *map(self._text, words)])

    def _patch(self, remedy: Remedy, rest: str) -> Fix:
        queue, kind = remedy.queue, STORED[type(remedy.queue)]
        made: Any = queue.manifest()
        made.pop("status", None)
        for pointer, value in remedy.values.items():
            *path, last = (each.replace("~1", "/") for each in pointer.split("/")[1:])
            holder = made
            for step in path:
                holder = (
                    holder[int(step)] if isinstance(holder, list) else holder.setdefault(step, {})
                )
            holder[last] = value
        inline = _json(made)
        self.applied[self._text(inline)] = msgspec.structs.replace(
            queue,
            spec=msgspec.convert(made, type(queue)).spec,  # type: ignore[attr-defined]
        )
        patch = [{"op": "add", "path": path, "value": v} for path, v in remedy.values.items()]
        name = f"{kind.plural}.{kind.group}".rstrip(".")
        where = ["-n", queue.key[0]] * kind.is_namespaced
        command = self._kubectl(
            "patch", *where, f"{name}/{queue.key[1]}", "--type=json", "-p", _json(patch)
        )
        return self._fix(remedy.summary + rest, command, "--apply", inline)

    def _more_quota(self, need: Need) -> Iterator[Remedy]:
        pod = need.found.pod
        rows = list(self._quotas.rows(pod)) if "resource-quota" in need.codes else []
        for quota in (
            each for each in self._fleet.cluster[ResourceQuota] if each.key[0] == pod.namespace
        ):
            enough = {
                row["key"]: from_whole(row["resource"], total)
                for row in rows
                if row["quota"] == quota.key[1]
                and (total := row["used"] + row["wanted"] * need.pods) > row["hard"]
            }
            if enough:
                limits = " and ".join(f"{key} to {number}" for key, number in enough.items())
                values = {f"/spec/hard/{key.replace('/', '~1')}": n for key, n in enough.items()}
                yield Remedy(f"In ResourceQuota {quota.key[1]}, raise {limits}.", quota, values)

    def _enough(self, need: Need, code: str) -> list[_Row]:
        """The fewest nodes that would take all its pods, or else all that take some."""
        rows, left = [], need.pods
        for row in need.nodes.get(code, ()):
            if left > 0 and row["copies"]:
                rows.append(row)
                left -= row["copies"]
        return rows

    def _names(self, rows: list[_Row]) -> list[str]:
        return [self._nodes[row["node"]].name for row in rows]

    def _uncordon(self, need: Need) -> Iterator[Fix]:
        if names := self._names(self._enough(need, "cordoned")):
            summary = f"Uncordon {some(names)}, once you know the reason for the cordon."
            yield self._fix(summary, self._kubectl("uncordon", *names), *_each("--uncordon", names))

    def _taints(self, need: Need) -> list[tuple[str, str]]:
        tolerations = need.found.pod.spec.tolerations
        return [
            (node.name, taint.key)
            for node in (self._nodes[row["node"]] for row in self._enough(need, "taint"))
            for taint in node.taints
            if taint.effect != "PreferNoSchedule"
            and not any(t.tolerates(taint) for t in tolerations)
        ]

    def _toleration(self, need: Need, keys: list[str]) -> str | None:
        """A pod's tolerations can be added to while it waits."""
        values = [{"key": key, "operator": "Exists"} for key in keys]
        patch: list[dict[str, Any]] = [
            {"op": "add", "path": "/spec/tolerations/-", "value": v} for v in values
        ]
        if not need.found.pod.spec.tolerations:
            patch = [{"op": "add", "path": "/spec/tolerations", "value": values}]
        words = ("patch", "-n", need.found.pod.namespace, "pod", *need.names, "--type=json")
        return self._kubectl(*words, "-p", _json(patch)) if need.names else None

    def _tolerate(self, need: Need) -> Iterator[Fix]:
        if keys := sorted({key for _, key in self._taints(need)}):
            yield self._fix(
                f"Tolerate {some(keys)}, if those nodes are meant for it, in its template too.",
                self._toleration(need, keys),
                *_each("--tolerate", [f"{need.target}:{key}" for key in keys]),
            )

    def _untaint(self, need: Need) -> Iterator[Fix]:
        if taints := sorted(set(self._taints(need))):
            names, keys = (sorted(set(each)) for each in zip(*taints, strict=True))
            yield self._fix(
                f"Take {some(keys)} off {some(names)}, which lets in every other pod too.",
                " && ".join(
                    self._kubectl("taint", "node", name, f"{key}-") for name, key in taints
                ),
                *_each("--untaint", [f"{name}:{key}" for name, key in taints]),
            )

    def _rename(self, need: Need) -> Iterator[Fix]:
        offers = (
            (unit, row["unit"])
            for row in need.nodes.get("wrong-resource", ())
            for unit in row["units"] or ()
            if "/" in unit and row["unit"] in need.found.pod.spec.requests
        )
        # Of MIG profiles the largest is nearest to a card.
        if best := max(offers, default=None):
            new, old = best
            changes = [
                f"{need.target}:{old}=0",
                f"{need.target}:{new}={need.found.pod.spec.requests[old]}",
            ]
            yield self._fix(f"Ask for {new} in place of {old}.", None, *_each("--request", changes))

    def _shrink(self, need: Need) -> Iterator[Fix]:
        wanted, options = wholes(need.found.pod.spec.requests), []
        for row in (row for code in ("too-large", *SHORTAGES) for row in need.nodes.get(code, ())):
            less = {name: n for name, n in row["free"].items() if n < wanted.get(name, 1)}
            if less and min(less.values()) > 0 and "pods" not in less:
                options.append((min(n / wanted[name] for name, n in less.items()), less))
        if len(options) >= need.pods:
            fitting = [less for _, less in sorted(options, key=lambda pair: -pair[0])[: need.pods]]
            names = sorted({name for less in fitting for name in less})
            sizes = {n: _rounded(n, min(less.get(n, wanted[n]) for less in fitting)) for n in names}
            told = " and ".join(f"{size} {name}" for name, size in sizes.items())
            changes = [f"{need.target}:{name}={size}" for name, size in sizes.items()]
            yield self._fix(
                f"Ask for {told} in each pod, which fits now.", None, *_each("--request", changes)
            )

    def _move(self, need: Need) -> Iterator[Fix]:
        if not (moves := self._mover.moves(need.found.pod, need.crowded, need.pods)):
            return
        pods, nodes = [each.pod for each in moves], sorted({each.pod.node for each in moves})
        told = [
            f"{m.pod.namespace}/{m.pod.name} from {m.pod.node} to {self._nodes[m.to].name}"
            for m in moves
        ]
        summary = f"Move {counted(len(moves), 'pod')}: {some(told, 3)}."
        changes = [
            *_each("--taint", [f"{name}:{_RESERVED}" for name in nodes]),
            *("--tolerate", f"{need.target}:{_RESERVED}"),
            *_each("--evict", [f"{pod.namespace}/{pod.name}" for pod in pods]),
        ]
        if budget := next((each.budget for each in moves if each.budget), None):
            name = "/".join(budget.key)
            yield self._fix(
                f"Blocked by PodDisruptionBudget {name}. {summary}", None, *changes, blocked_by=name
            )
            return
        command = None
        # The taint keeps the node for the stuck pods, or a replacement could land on it again.
        if toleration := self._toleration(need, [_RESERVED]):
            wait = (
                "wait",
                "-n",
                need.found.pod.namespace,
                "--for=condition=PodScheduled",
                "--timeout=5m",
            )
            steps = [
                self._kubectl("taint", "node", *nodes, f"{_RESERVED}:NoSchedule"),
                toleration,
                *(self._eviction(*pod.key) for pod in pods),
                self._kubectl(*wait, "pod", *need.names),
            ]
            command = (
                f"{' && '.join(steps)}; {self._kubectl('taint', 'node', *nodes, f'{_RESERVED}-')}"
            )
        yield self._fix(summary, command, *changes)

    def _eviction(self, space: str, name: str) -> str:
        body = shlex.quote(self._text(_json(_EVICTION | {"metadata": {"name": name}})))
        path = f"/api/v1/namespaces/{space}/pods/{name}/eviction"
        return f"echo {body} | {self._kubectl('create', '--raw', path, '-f', '-')}"

    def _add(self, need: Need) -> Iterator[Fix]:
        rows = (row for code in (*SHORTAGES, None) for row in need.nodes.get(code, ()))
        best = max(rows, key=lambda row: row["when_empty"], default=None)
        if best and best["when_empty"]:
            node, count = self._nodes[best["node"]], -(-need.pods // best["when_empty"])
            summary = (
                f"Add {counted(count, 'node')} like {node.name} to pool {self._pools[node.name]}."
            )
            yield self._fix(summary, None, "--add", f"{node.name}={count}")


def _rounded(resource: str, number: int) -> str:
    """Down, to what a person would write."""
    is_bytes = resource in ("memory", "ephemeral-storage") and number >> 30
    return f"{number >> 30}Gi" if is_bytes else from_whole(resource, number)


def _each(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
