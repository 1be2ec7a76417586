"""The fewest pods to move off some nodes, so that a stuck workload fits there."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from ghostgpu.snapshot.model.core import PodDisruptionBudget
from ghostgpu.snapshot.model.groups import program_for
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.quantity import wholes
from ghostgpu.snapshot.structs import Taint
from ghostgpu.transform.causes.facts import FixNode
from ghostgpu.transform.fitting.gangs import Place
from ghostgpu.transform.fitting.verdicts import places_for
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.budgets import Budgets

RESERVED = "ghostgpu.dev/reserved"
# Of the pods on a node, so many are looked at, and of all the kinds of pod, so many are tried.
_MOST_CANDIDATES, _MOST_SPECS = 8, 64


class Move(NamedTuple):
    pod: Pod
    to: int
    budget: PodDisruptionBudget | None


def _may_move(pod: Pod) -> bool:
    """One that tolerates the taint of a move could come straight back."""
    is_in_group = pod.group or pod.spec.is_in_pod_group or program_for(pod)
    comes_back = any(t.tolerates(Taint(RESERVED, "", "NoSchedule")) for t in pod.spec.tolerations)
    return pod.is_replaceable and not (pod.is_terminating or is_in_group or comes_back)


def _size(pod: Pod) -> Counter[str]:
    return Counter({"pods": 1} | wholes(pod.spec.requests))


class Mover:
    """`wanted` has each stuck pod that may be asked about, with the rows of its nodes."""

    def __init__(
        self, fleet: Fleet, unfit: Container[int], wanted: list[tuple[Pod, list[FixNode]]]
    ) -> None:
        self._cluster = fleet.cluster
        self._unfit = unfit
        self._numbers = fleet.cluster.node_numbers()
        self._ranked = cache(self._rank)
        self._on: dict[int, list[Pod]] = defaultdict(list)
        for pod in fleet.cluster.pods if wanted else ():
            if _may_move(pod):
                self._on[self._numbers[pod.node]].append(pod)
        pods = {
            id(pod.spec): pod
            for stuck, rows in wanted
            for row in rows
            for pod in self._candidates(stuck, row)
            if not (pod.claims or pod.shares)
        }
        tried = list(pods.values())[:_MOST_SPECS]
        self._places: dict[int, dict[int, Place]] = (
            dict(zip(pods, places_for(fleet, tried), strict=False)) if tried else {}
        )

    def _lack(self, stuck: Pod, row: FixNode) -> Counter[str]:
        """For one more than fit there now."""
        size = _size(stuck)
        return +Counter({name: size[name] * (row.copies + 1) - n for name, n in row.free.items()})

    def _candidates(self, stuck: Pod, row: FixNode) -> list[Pod]:
        ranked = self._ranked(row.node, tuple(self._lack(stuck, row).items()))
        others = (pod for pod in ranked if pod.controller != stuck.controller)
        return [pod for pod in others if pod.spec.priority <= stuck.spec.priority][
            :_MOST_CANDIDATES
        ]

    def _rank(self, node: int, lack: tuple[tuple[str, int], ...]) -> list[Pod]:
        def worth(pod: Pod) -> float:
            size = _size(pod)
            return sum(min(size[name] / amount, 1) for name, amount in lack)

        return sorted(filter(worth, self._on[node]), key=worth, reverse=True)

    def moves(self, stuck: Pod, rows: list[FixNode], count: int) -> list[Move]:
        """Empty if there is no way. One that a budget blocks is given only if there is no other."""
        chosen: list[Move] = []
        for _ in range(count):
            used = {self._numbers[each.pod.node] for each in chosen} | {each.to for each in chosen}
            options = (
                option
                for row in rows
                if row.node not in used and row.node not in self._unfit
                for option in self._options(stuck, row, chosen)
            )
            best = min(options, key=_cost, default=None)
            if best is None:
                return []
            chosen += best
        return chosen

    def _options(self, stuck: Pod, row: FixNode, earlier: list[Move]) -> Iterator[list[Move]]:
        lack = self._lack(stuck, row)
        movable = [pod for pod in self._candidates(stuck, row) if self._places.get(id(pod.spec))]
        for number in range(1, len(movable) + 1):
            for pods in combinations(movable, number):
                is_enough = not lack - sum(map(_size, pods), Counter[str]())
                if is_enough and (moves := self._landed(pods, row.node, earlier)):
                    yield moves
                    if not any(each.budget for each in moves):
                        return

    def _landed(self, pods: tuple[Pod, ...], source: int, earlier: list[Move]) -> list[Move]:
        """Each on the fullest node that takes it."""
        taken: dict[int, Counter[str]] = defaultdict(Counter)
        budgets, freed = Budgets(self._cluster), {source}
        for each in earlier:
            taken[each.to] += _size(each.pod)
            freed.add(self._numbers[each.pod.node])
            budgets.count(each.pod, -1)
        moves = []
        for pod in pods:
            size, places = _size(pod), self._places[id(pod.spec)]
            roomy = (
                (place.copies, node)
                for node, place in places.items()
                if place.copies
                and node not in freed
                and node not in self._unfit
                and all(left - taken[node][name] >= size[name] for name, left in place.free.items())
            )
            if (to := min(roomy, default=(0, None))[1]) is None:
                return []
            taken[to] += size
            moves.append(Move(pod, to, budgets.refusing(pod)))
            budgets.count(pod, -1)
        return moves


def _cost(moves: list[Move]) -> tuple[bool, int, int]:
    cards = sum(n for each in moves for name, n in _size(each.pod).items() if "/" in name)
    return any(each.budget for each in moves), len(moves), cards
