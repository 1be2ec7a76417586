"""Evicts pods on the copy as their budgets allow, and has the scheduler place them again."""

import time

from ghostgpu.replay.changes import Plan, replacement
from ghostgpu.replay.loading import Loader
from ghostgpu.replay.submissions import Submitter
from ghostgpu.replay.verdicts import Displaced
from ghostgpu.replay.watching import Answer
from ghostgpu.snapshot.model.objects import Key
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.transform.workloads.budgets import Budgets

# The scheduler's backoff, after which it tries a pod again on room that has been freed.
_RETRY_SECONDS = 1.5


def displace(
    plan: Plan, waiting: list[Pod], submitter: Submitter, loader: Loader
) -> tuple[dict[Key, Answer], Displaced]:
    """A budget recovers when a replacement is placed, so this goes round as a real drain does."""
    budgets, displaced = Budgets(plan.cluster), Displaced()
    running = {pod.key: pod for pod in plan.cluster.pods if pod.node and not pod.is_terminating}
    answers: dict[Key, Answer] = {}
    turn, rounds = list(waiting), 0

    def remove(pod: Pod) -> None:
        budgets.count(pod, -1)
        loader.unload(pod)
        turn.extend([replacement(pod)] if pod.controller else [])

    while True:
        for pod in (each for each in plan.evictions if each.key not in displaced.pods):
            if not budgets.refusing(pod):
                displaced.evicted[pod.key] = pod
                remove(pod)
        if not turn:
            break
        asked, rounds = [pod.key for pod in turn], rounds + 1
        answers = submitter.ask(turn)
        turn.clear()
        for key in asked:
            if key in running and answers[key].node:
                budgets.count(running[key], +1)
            for victim in (running[each] for each in answers[key].victims if each in running):
                displaced.preempted[victim.key] = victim
                remove(victim)
    for pod in plan.evictions:
        if pod.key not in displaced.pods and (budget := budgets.refusing(pod)):
            displaced.blocked[pod.key] = budget
    if rounds > 1 or displaced.preempted:
        time.sleep(_RETRY_SECONDS)
        answers = submitter.listen_again()
    return answers, displaced
