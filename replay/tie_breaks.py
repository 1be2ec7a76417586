"""Which outcomes hang on the scheduler's random choice among equally good nodes."""

from collections import Counter

from ghostgpu.snapshot.model.objects import Key
from ghostgpu.transform.fitting.verdicts import places_for
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.pending import group_numbers


def left_to_tie_breaks(fleet: Fleet) -> set[Key]:
    """An unlike pod before it had a choice of nodes, and might have taken all that it could use."""
    pods = fleet.questions
    groups = group_numbers(pods)
    if len(set(groups)) < 2:
        return set()
    firsts = dict(zip(reversed(groups), reversed(pods), strict=True))
    nodes = dict(zip(firsts, map(set, places_for(fleet, list(firsts.values()))), strict=True))
    earlier: Counter[int] = Counter()
    found: set[Key] = set()
    for pod, group in zip(pods, groups, strict=True):
        own = nodes[group]
        rivals = [each for each in earlier if not own.isdisjoint(nodes[each])] if own else []
        is_scarce = len(own) <= sum(earlier[each] for each in rivals)
        is_sociable = bool(pod.spec.spread or pod.spec.pod_terms)
        if (is_scarce or is_sociable) and any(g != group and len(nodes[g]) > 1 for g in rivals):
            found.add(pod.key)
        earlier[group] += 1
    return found
