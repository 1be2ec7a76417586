"""Redacts a cluster in two passes of one traversal: the first learns what needs an alias."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ghostgpu.snapshot.findings import GAPS
from ghostgpu.snapshot.format import Gap, Metadata
from ghostgpu.snapshot.kinds import KINDS
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.kinds import ENTRIES
from ghostgpu.transform.privacy.aliases import Aliases, Survey
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.index import Index
from ghostgpu.transform.privacy.keep_list import rules, version_numbers
from ghostgpu.transform.privacy.policy import Policy

_Item = TypeVar("_Item")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)


def redact_clusters(
    clusters: Sequence[Cluster], keep: Globs, *, exact: bool = False
) -> tuple[list[Cluster], Aliases]:
    """Redact with one table of aliases.

    The given clusters are emptied on the way, so that a large fleet is never held twice.
    """
    indexed = [(cluster, Index(cluster)) for cluster in clusters]
    aliases = Aliases()
    if keep.globs and any(cluster.metadata.keep for cluster in clusters):
        # What a file kept is numbered whatever is kept now, so that its map holds for any --keep.
        aliases = _survey(indexed, aliases, Globs(), exact)
    aliases = _survey(indexed, aliases, keep, exact)
    policies = [Policy(aliases, keep, index, exact=exact) for _, index in indexed]
    return list(map(_redacted, clusters, policies)), aliases


def later_aliases(redacted: Cluster) -> Aliases:
    """The aliases that a reader of this file will use, those of what it kept included."""
    return _survey([(redacted, Index(redacted))], Aliases(), Globs(), False)


def _traverse(
    cluster: Cluster, policy: Policy, take: Callable[[list[Any]], Iterable[Any]]
) -> Iterator[tuple[str, Any]]:
    for entry in ENTRIES.values():
        for item in take(getattr(cluster, entry.field)):
            if (safe := entry.redact(item, policy)) is not None:
                yield entry.field, safe


def _survey(
    indexed: list[tuple[Cluster, Index]], known: Aliases, keep: Globs, exact: bool
) -> Aliases:
    survey = Survey(known, is_redacted=all(index.is_redacted for _, index in indexed))
    for cluster, index in indexed:
        deque(_traverse(cluster, Policy(survey, keep, index, exact=exact), iter), maxlen=0)
    return survey.numbered()


def _redacted(cluster: Cluster, policy: Policy) -> Cluster:
    lists: dict[str, list[Any]] = {entry.field: [] for entry in ENTRIES.values()}
    for field, safe in _traverse(cluster, policy, _drained):
        lists[field].append(safe)
    for entry in ENTRIES.values():
        lists[entry.field].sort(key=entry.order)
    return rebuilt(
        cluster,
        metadata=_metadata(cluster.metadata, policy),
        is_twin=cluster.is_twin,
        is_occupied=cluster.is_occupied,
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
        subject = gap.subject if is_generic else ""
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
        gaps=[Gap(*key, count) for key, count in sorted(gaps.items())],
    )
