"""The queueing programs whose queues a case shows."""

from collections import defaultdict

from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.queues.gangs import parts_of
from ghostgpu.transform.queues.kai import Kai
from ghostgpu.transform.queues.kueue import Kueue
from ghostgpu.transform.queues.queued import Program, QueuedGroup, QueueUse
from ghostgpu.transform.queues.volcano import Volcano
from ghostgpu.transform.workloads.owners import Owners


def programs_of(cluster: Cluster, owners: Owners) -> list[Program]:
    every: list[Program] = [Kueue(cluster, owners), Volcano(cluster, owners), Kai(cluster, owners)]
    return [each for each in every if each.is_seen]


def queue_uses(cluster: Cluster) -> list[QueueUse]:
    return [use for each in programs_of(cluster, Owners(cluster)) for use in each.uses()]


def queued_groups_of(cluster: Cluster) -> list[QueuedGroup]:
    return [
        each
        for program in programs_of(cluster, Owners(cluster))
        for each in program.queued_groups()
    ]


def new_queued_groups(cluster: Cluster, pods: list[Pod]) -> list[QueuedGroup]:
    """The groups that these pods would be, if their workloads were submitted."""
    owners, by_workload = Owners(cluster), defaultdict(list)
    for pod in pods:
        by_workload[owners.workload(pod)].append(pod)
    programs = programs_of(cluster, owners)
    judged = (
        next(filter(None, (each.judge_new(workload, parts_of(own)) for each in programs)), None)
        for workload, own in by_workload.items()
    )
    return list(filter(None, judged))
