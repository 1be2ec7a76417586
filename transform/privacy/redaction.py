"""Redacts a cluster in two passes of one traversal: the first learns what needs an alias."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ghostgpu.snapshot.findings import GAPS
from ghostgpu.snapshot.format import Gap, Metadata
from ghostgpu.snapshot.kinds import KINDS, is_workload
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.kinds import ENTRIES, Entry
from ghostgpu.transform.privacy.aliases import Aliases, Survey, is_whole_alias
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.index import Index
from ghostgpu.transform.privacy.keep_list import rules, version_numbers
from ghostgpu.transform.privacy.policy import Policy

_Item = TypeVar("_Item")
_Indexed = list[tuple[Cluster, Index]]
_Entries = Iterable[Entry[Any, Any]]
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)


def redact_clusters(
    clusters: Sequence[Cluster], keep: Globs, *, exact: bool = False
) -> tuple[list[Cluster], Aliases]:
    """Redact with one table of aliases.

    The given clusters are emptied on the way, so that a large fleet is never held twice.
    """
    return _redact([[(cluster, Index(cluster)) for cluster in clusters]], keep, exact)


def redact_with_question(
    cluster: Cluster, question: Cluster, keep: Globs
) -> tuple[list[Cluster], Aliases]:
    """The question's names are numbered last, so that the cluster's are as they are without it."""
    index = Index(cluster, question)
    return _redact([[(cluster, index)], [(question, index)]], keep, False)


def _redact(turns: list[_Indexed], keep: Globs, exact: bool) -> tuple[list[Cluster], Aliases]:
    first = turns[0]
    is_redacted = all(index.is_redacted for _, index in first)
    survey = Survey(is_redacted=is_redacted)

    def learn(indexed: _Indexed, entries: _Entries, globs: Globs) -> None:
        for cluster, index in indexed:
            policy = Policy(survey, globs, index, exact=exact)
            deque(_traverse(cluster, entries, policy, iter), maxlen=0)
        survey.number()

    everything = list(ENTRIES.values())
    if keep.globs and any(cluster.metadata.keep for cluster, _ in first):
        # What a file kept is numbered whatever is kept now, so that its map holds for any --keep.
        learn(first, everything, Globs())
    # The fleet goes first, so that it has the same aliases with and without its workloads.
    fleet = [entry for kind, entry in ENTRIES.items() if not is_workload(kind) or is_redacted]
    for indexed in turns:
        learn(indexed, fleet, keep)
        learn(indexed, [entry for entry in everything if entry not in fleet], keep)
    aliases = survey.frozen()
    return [
        _redacted(cluster, Policy(aliases, keep, index, exact=exact))
        for indexed in turns
        for cluster, index in indexed
    ], aliases


def _traverse(
    cluster: Cluster, entries: _Entries, policy: Policy, take: Callable[[list[Any]], Iterable[Any]]
) -> Iterator[tuple[str, Any]]:
    for entry in entries:
        for item in take(getattr(cluster, entry.field)):
            if (safe := entry.redact(item, policy)) is not None:
                yield entry.field, safe


def _redacted(cluster: Cluster, policy: Policy) -> Cluster:
    lists: dict[str, list[Any]] = {entry.field: [] for entry in ENTRIES.values()}
    for field, safe in _traverse(cluster, ENTRIES.values(), policy, _drained):
        lists[field].append(safe)
    for entry in ENTRIES.values():
        lists[entry.field].sort(key=entry.order)
    return rebuilt(
        cluster,
        metadata=_metadata(cluster.metadata, policy),
        is_twin=cluster.is_twin,
        load=cluster.load,
        **lists,
    )


def _drained(items: list[_Item]) -> Iterator[_Item]:
    items.reverse()
    while items:
        yield items.pop()


def _metadata(given: Metadata, policy: Policy) -> Metadata:
    plurals = {kind.plural for kind in KINDS.values()}
    gaps = Counter(policy.gaps)
    for gap in given.gaps:
        is_generic = gap.subject in plurals or gap.subject in rules("names.classes")
        subject = gap.subject if is_generic or is_whole_alias(gap.subject) else ""
        safe = rebuilt(gap, code=gap.code, subject=subject, count=gap.count)
        if safe.code in GAPS:
            gaps[safe.code, safe.subject] += safe.count
    return rebuilt(
        given,
        captured_at=given.captured_at if _TIMESTAMP.fullmatch(given.captured_at or "") else None,
        server_version=version_numbers(given.server_version or ""),
        redacted=True,
        keep=policy.keep.globs,
        usage=given.usage,
        workloads=given.workloads,
        gaps=[Gap(*key, count) for key, count in sorted(gaps.items())],
    )
