"""Joins what is stuck to the group that it waits as, and finds the groups that have no pod."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ghostgpu.snapshot.model.objects import Key, Said
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.model.volcano import Gang
from ghostgpu.snapshot.wording import counted
from ghostgpu.snapshot.workloads.files import MOST_PODS
from ghostgpu.transform.causes.waiting import Finder, Waiting
from ghostgpu.transform.causes.wants import accelerator, want_of
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.queues.gangs import parts_of
from ghostgpu.transform.queues.holds import Part, Waiter
from ghostgpu.transform.queues.programs import programs_of
from ghostgpu.transform.workloads.owners import Named, Owners


def with_queues(
    found: Iterable[Waiting], cluster: Cluster, owners: Owners, *, is_asked: bool
) -> Iterator[Waiting]:
    programs = programs_of(cluster, owners)
    waiters = [] if is_asked else [each for program in programs for each in program.waiters()]
    _tell_of_rivals(waiters)
    by_group = {each.group.key: each for each in waiters}
    of_pods = {
        (w.group.namespace, w.group.owner): w for w in waiters if w.group.owner_kind == "Pod"
    }
    unjoined = {id(each): each for each in waiters}
    loose: dict[Named, list[Waiting]] = defaultdict(list)
    for each in found:
        waiter = by_group.get((each.pod.namespace, each.pod.group)) or of_pods.get(each.pod.key)
        if waiter and each.state == "pending":
            unjoined.pop(id(waiter), None)
            yield _joined(each, waiter, owners)
        elif programs and (each.state in ("asked", "unmade") or each.pod.spec.gates):
            loose[each.workload].append(each)
        else:
            yield each
    for waiter in unjoined.values():
        if unmade := list(_unmade(waiter, owners)):
            loose.pop(waiter.workload, None)
            yield from unmade
    grouped = {(g.namespace, g.owner) for g in cluster.groups}
    for workload, entries in loose.items():
        named = parts_of([each.pod for each in entries if each.pod.name])
        parts = named + [Part(each.pod, each.number) for each in entries if not each.pod.name]
        is_new = is_asked or (workload.namespace, workload.name) not in grouped
        judged = (program.judge_new(workload, parts) for program in programs if is_new)
        waiter = next(filter(None, judged), None)
        yield from (_joined(each, waiter, owners) if waiter else each for each in entries)


def _tell_of_rivals(waiters: list[Waiter]) -> None:
    """Quota is raised by what one waiter lacks, and a queue gives it to whoever is first."""

    def turn(waiter: Waiter) -> tuple[int, int]:
        of_pods = max((part.pod.spec.priority for part in waiter.parts), default=0)
        return -getattr(waiter.group, "priority", of_pods), waiter.group.created

    ahead = Counter[tuple[Key, str]]()
    for waiter in sorted(waiters, key=turn):
        for place, hold in enumerate(waiter.holds):
            if (remedy := hold.remedy) and hold.code in ("queue-full", "queue-too-small"):
                limits = [(remedy.queue.key, pointer) for pointer in remedy.values]
                if rivals := max((ahead[each] for each in limits), default=0):
                    told = f" {counted(rivals, 'earlier workload')} may take that first."
                    remedy = remedy._replace(summary=remedy.summary + told)
                    waiter.holds[place] = hold._replace(remedy=remedy)
                ahead.update(limits)


def _said(waiter: Waiter, owners: Owners) -> list[Said]:
    group, kind = waiter.group, "Workload" if waiter.program == "kueue" else "PodGroup"
    refusals = (each for each in owners.events.get(waiter.workload, ()) if "Creat" in each.reason)
    return [*group.said, *owners.events.get(Named(kind, *group.key), ()), *refusals]


def _joined(found: Waiting, waiter: Waiter, owners: Owners) -> Waiting:
    """With the labels and tolerations that its queue would give it."""
    pod = found.pod
    alike = (part.pod for part in waiter.parts if _is_made_from(part.pod.spec, pod.spec))
    return found._replace(
        workload=waiter.workload,
        pod=replace(pod, spec=next(alike, pod).spec),
        said=[*found.said, *_said(waiter, owners)],
        waiter=waiter,
    )


def _is_made_from(placed: PodSpec, own: PodSpec) -> bool:
    is_within = own.node_selector.items() <= placed.node_selector.items()
    return is_within and (placed.requests, placed.affinity) == (own.requests, own.affinity)


def _unmade(waiter: Waiter, owners: Owners) -> Iterator[Waiting]:
    group = waiter.group
    parts = [part for part in waiter.parts if want_of(part.pod) or part.pod.claims]
    if isinstance(group, Gang) and not waiter.parts and any(map(accelerator, group.min_resources)):
        parts = [Part(Pod(group.namespace, "", PodSpec(), form="listed"), group.min_member)]
    for pod, number in parts:
        template = replace(pod, name="", age=group.age)
        yield Waiting(
            waiter.workload, "unmade", template, _said(waiter, owners), number, None, waiter
        )


def unmade_pods(cluster: Cluster, owners: Owners) -> list[Pod]:
    """Those that a controller would make if nothing refused them, but for Kueue's."""
    found = with_queues(Finder(cluster, owners).stuck(), cluster, owners, is_asked=False)
    pods: list[Pod] = []
    for each in (each for each in found if each.state == "unmade" and each.pod.form != "listed"):
        waiter, is_suspended = each.waiter, each.controller and each.controller.spec.suspend
        if not (is_suspended or (waiter and waiter.program == "kueue")):
            made = pods_of(each.workload, Part(each.pod, each.number), len(pods))
            pods += (replace(pod, group=waiter.group.name if waiter else "") for pod in made)
    return pods


def pods_of(workload: Named, part: Part, first: int) -> list[Pod]:
    owned = replace(
        part.pod, controller_kind=workload.kind, controller=workload.name, created=1 << 39
    )
    return [
        replace(owned, name=f"{workload.name}-{first + n}")
        for n in range(min(part.number, MOST_PODS))
    ]
