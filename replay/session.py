"""A copy of a case on a control plane, and the questions that are put to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ghostgpu.render.loads import SUMMED
from ghostgpu.render.older import for_release
from ghostgpu.render.packing import packed
from ghostgpu.render.releases import OLDEST_MINOR, source_release
from ghostgpu.replay.baseline import Backlog, backlog_of
from ghostgpu.replay.changes import Plan
from ghostgpu.replay.displacing import displace
from ghostgpu.replay.loading import Loader, Progress
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.replay.profiles import in_aliases, profile_names
from ghostgpu.replay.programs import Programs
from ghostgpu.replay.queues.groups import Groups, GroupVerdict
from ghostgpu.replay.queues.running import Run
from ghostgpu.replay.submissions import Submitter
from ghostgpu.replay.tie_breaks import left_to_tie_breaks
from ghostgpu.replay.verdicts import PLACED, Displaced, Judge, Replay, Verdict
from ghostgpu.replay.watching import Answer
from ghostgpu.snapshot.findings import Finding, one_per_pool_and_code, warning
from ghostgpu.snapshot.model.groups import QueueingProgram
from ghostgpu.snapshot.model.kueue_workloads import Workload
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.model.registry import Load
from ghostgpu.transform.cluster.gates import gates_to_set
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.twin.stand_ins import with_bystanders_merged, with_sums_as_pods
from ghostgpu.transform.workloads.caveats import Caveats
from ghostgpu.transform.workloads.owners import Named, Owners
from ghostgpu.transform.workloads.pending import (
    EMPTY_FLEET,
    Claims,
    group_numbers,
    heeded_nomination,
    in_queue_order,
)
from ghostgpu.transform.workloads.volumes import Volumes

_WITHHELD = Answer("left-out", message="redaction left out a selector of its claim")
_QUEUED = Answer("gated", message="its queue has not admitted it")
_EVICTED = Answer("gated", message="its queue has evicted it")


@dataclass
class Settings:
    """With `is_held`, the copy goes on as a twin, so every pod is there as itself.

    The `queueing` programs are run even if no group waits for them.
    """

    programs: Programs
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_held: bool = False
    real_names: bool = False
    queueing: Sequence[QueueingProgram] = ()


class Session:
    """Plans may be run one after another. `movable` are all the pods that any of them evicts.

    `loader`, `runs`, `backlog` and `workloads` are of the last `plan`.
    """

    def __init__(
        self, fleet: Fleet, settings: Settings, progress: Progress, movable: Sequence[Pod] = ()
    ) -> None:
        self._fleet = fleet
        self._settings = settings
        self._progress = progress
        self._movable = movable
        self._config = in_aliases(settings.configs.get("kube-scheduler", {}), fleet)
        self.plane: ControlPlane | None = None
        self.loader: Loader | None = None
        self.runs: dict[QueueingProgram, Run] = {}
        self.plan = Plan(Cluster())
        self.backlog: Backlog = {}
        self.workloads: set[Named] = set()
        self._reusable: Loader | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.plane:
            self.plane.stop()

    def run(self, plan: Plan) -> Replay:
        fleet, settings, release = self._fleet, self._settings, self._settings.programs.release
        groups = Groups(plan.cluster, settings.programs, fleet.asked, settings.queueing)
        self.plan, self.runs = plan, groups.runs
        waiting = (pod for pod in groups.cluster.pods if pod.is_pending)
        questions = in_queue_order(p for p in waiting if p.key in fleet.asked or not fleet.asked)
        # A nominated pod holds its place, and a waiting group its turn, whoever is asked about.
        needed = {pod.key for pod in questions} | groups.pods.keys()
        kept = (p for p in groups.cluster.pods if p.node or heeded_nomination(p) or p.key in needed)
        twin = groups.cluster.having(Pod, kept)
        profiles, compares = profile_names(self._config), not plan.is_change
        judge = Judge(Caveats(twin), profiles, compares=compares)
        cluster, lacking = for_release(with_sums_as_pods(twin), release.minor)
        if not settings.is_held:
            cluster = with_bystanders_merged(cluster, self._movable if plan.is_change else None)
        cluster, findings = packed(cluster, release)
        plane, loader, submitter = self._loaded(cluster, judge)
        answers, displaced = self._ask(plan, groups, plane, loader, submitter)
        if plan.is_change:
            questions += groups.admitted_pods(are_new=False)
        questions += (pod for pod in displaced.pods.values() if pod.controller)
        chancy = left_to_tie_breaks(fleet) if any(each.node for each in answers.values()) else set()

        def verdict(pod: Pod, number: int) -> Verdict:
            answer = answers.get(pod.key, _WITHHELD)
            if queued := groups.pods.get(pod.key):
                agrees = groups.agrees(queued) if compares else None
                return judge.verdict_in_group(pod, answer, number, queued.program.name, agrees)
            return judge.verdict(pod, answer, number, is_chancy=pod.key in chancy)

        result = Replay(
            list(map(verdict, questions, group_numbers(questions, lambda pod: bool(pod.node)))),
            [],
            str(release),
            list(groups.verdicts(compares=compares)),
            str(plane.kubeconfig) if settings.is_held else None,
            fleet.alias_tag(real_names=settings.real_names),
            judge.effects(answers, displaced) if plan.is_change else None,
        )
        self.backlog = _backlog(plan.cluster, groups, questions, answers, displaced)
        self.workloads = {*map(Owners(plan.cluster).workload, plan.cluster.pods)}
        self.workloads |= {*map(groups.workload, groups.cluster.groups)}
        if result.effects:
            result.effects.evicted = sorted(str(groups.workload(g)) for g in displaced.groups)
        findings += lacking + [finding for finding in fleet.findings if finding.pool is None]
        findings += [*groups.findings(), *self._findings(twin, loader, result)]
        result.findings = one_per_pool_and_code(findings)
        return result

    def _loaded(self, cluster: Cluster, judge: Judge) -> tuple[ControlPlane, Loader, Submitter]:
        """Claims, volumes and queues keep what a run did to them, so those need a new plane."""
        settings, earlier = self._settings, self._reusable
        if not (earlier and self.plane):
            self.__exit__()
            gates = gates_to_set(cluster, settings.programs.release.minor)
            self.plane = ControlPlane(settings.programs, gates)
            self._progress("the control plane", 0)
            self.plane.start_server()
        self.loader = loader = Loader(
            self.plane, cluster, self._progress, self._movable, is_held=settings.is_held
        )
        submitter = Submitter(self.plane, loader, judge, is_held=settings.is_held)
        if earlier:
            loader.take_over(earlier)
        else:
            loader.load_surroundings()
            submitter.start(self._config)
        unplaced = [*(pod for pod in cluster.pods if not pod.node), *self._movable]
        volumes = Volumes(cluster)
        mounts = (each for pod in unplaced for each in volumes.of(pod))
        is_marked = any(each.state == "waiting" for each in mounts) or cluster.groups
        has_claims = any(pod.claims for pod in unplaced) or any(
            c.extended_resource_name for c in cluster.classes
        )
        self._reusable = None if is_marked or has_claims else loader
        return self.plane, loader, submitter

    def _ask(
        self, plan: Plan, groups: Groups, plane: ControlPlane, loader: Loader, submitter: Submitter
    ) -> tuple[dict[Key, Answer], Displaced]:
        """Quotas come after the pods that they have let in, and before those still to be made."""
        queued = groups.pods.keys() | groups.unadmitted
        own = [pod for pod in loader.workloads.pods if not (pod.node or pod.key in queued)]
        made = [pod for pod in own if pod.key not in plan.unmade]
        answers, displaced = (
            displace(plan, made, submitter, loader)
            if plan.is_change
            else (submitter.ask(made), Displaced())
        )
        configs, is_held = self._settings.configs, self._settings.is_held
        theirs = groups.run(plane, loader, configs, is_held=is_held)
        theirs |= dict.fromkeys(groups.unadmitted, _QUEUED)
        displaced.groups, victims = groups.victims(plane)
        for pod in (each for each in victims if each.key not in displaced.pods):
            loader.unload(pod)
            displaced.preempted[pod.key], theirs[pod.key] = pod, _EVICTED
        loader.load_others(Load.AFTER_PODS)
        new = [pod for pod in own if pod.key in plan.unmade] + groups.admitted_pods(are_new=True)
        if plan.is_change:
            new += groups.admitted_pods(are_new=False)
        return theirs | (submitter.ask(new) if new else answers), displaced

    def _findings(self, cluster: Cluster, loader: Loader, result: Replay) -> Iterator[Finding]:
        release = self._settings.programs.release
        if cluster.has_only_sums:
            yield SUMMED
        if not cluster.metadata.usage:
            yield EMPTY_FLEET
        if (source := source_release(cluster)) and source.minor != release.minor:
            yield warning(
                "release-differs",
                f"The source ran 1.{source.minor} and these programs are 1.{release.minor}, so "
                f"a verdict may differ. The nearest that --binaries can have is "
                f"1.{max(source.minor, OLDEST_MINOR)}.",
            )
        yield from loader.findings()
        verdicts: list[Verdict | GroupVerdict] = [*result.pods, *result.groups]
        if missed := sum(each.reproduced is False for each in verdicts):
            yield warning(
                "not-reproduced",
                f"{missed:,} verdict(s) differ from the source's. Its message dates from its last "
                "attempt and may be stale; otherwise look at each pod's caveats, and try the "
                "source's --scheduler-config.",
            )


def _backlog(
    cluster: Cluster, groups: Groups, asked: list[Pod], answers: dict[Key, Answer], gone: Displaced
) -> Backlog:
    owners = Owners(cluster)
    unplaced = [pod for pod in asked if answers.get(pod.key, _WITHHELD).outcome not in PLACED]
    unplaced += (pod for pod in gone.pods.values() if not pod.controller)
    # The victims of the last pods to be submitted have had no turn of their own.
    victims = {key for each in answers.values() for key in each.victims} - gone.pods.keys()
    unplaced += (pod for pod in cluster.pods if pod.key in victims and not pod.is_terminating)
    waiting = [(owners.workload(pod), pod, 1) for pod in unplaced]
    waiting += ((workload, *part) for workload, part in groups.waiting())
    with_pods = {(pod.namespace, pod.group) for pod in unplaced}
    for group in gone.groups:
        # A Workload says what its pods are, where the case does not hold them.
        if isinstance(group, Workload) and group.key not in with_pods:
            waiting += ((groups.workload(group), p.template, p.count) for p in group.pod_sets)
    return backlog_of(waiting, Claims(cluster))
