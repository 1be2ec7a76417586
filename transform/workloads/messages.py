"""kube-scheduler's message about a Pending pod, as counts of its phrases."""

import re
from collections import Counter
from collections.abc import Callable

OTHER = "other"
GATED = "SchedulingGated"
REASONS = ("Unschedulable", "SchedulerError", GATED)

UNSCHEDULABLE = "node(s) were unschedulable"
UNTOLERATED = "node(s) had untolerated taint(s)"
_TAINT_PHRASES = (
    UNTOLERATED,
    "node(s) had untolerated taint {<taint>}",
    "node(s) had taint {<taint>}, that the pod didn't tolerate",
    "node(s) had taints that the pod didn't tolerate",
)
_VOLUME_PHRASES = (
    "pod has unbound immediate PersistentVolumeClaims",
    'persistentvolumeclaim "<name>" not found',
    'persistentvolumeclaim "<name>" is being deleted',
    "node(s) exceed max volume count",
    "node(s) didn't find available persistent volumes to bind",
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) had volume node affinity conflict",
    "node(s) did not have enough free storage",
    "node(s) had no available volume zone",
    "node(s) had no available disk",
)
CLAIM_NOT_MADE = 'pod "<pod>": ResourceClaim not created yet'
# From pkg/scheduler/framework/plugins of Kubernetes 1.35 and 1.37, with some older spellings.
_PHRASES = (
    UNSCHEDULABLE,
    *_TAINT_PHRASES,
    *_VOLUME_PHRASES,
    "Insufficient <resource>",
    "Too many pods",
    "node(s) didn't match Pod's node affinity/selector",
    "node(s) didn't match scheduler-enforced node affinity",
    "node(s) didn't match the requested node name",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    "pod affinity terms conflict",
    "node(s) didn't have free ports for the requested pod ports",
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
    "node(s) didn't match pod topology spread constraints",
    "node(s) didn't match pod topology spread constraints (missing required label)",
    "node(s) didn't match Pod's required features",
    "no nodes available to schedule pods",
    "cannot allocate all claims",
    "cannot fit resource",
    "cannot schedule extended resource claim",
    "resourceclaim not available on the node",
    "resourceclaim in use",
    'resourceclaim "<claim>" is being deleted',
    'could not find ResourceClaim "<claim>"',
    'resourceclaim.resource.k8s.io "<claim>" not found',
    "request <request>: device class <class> does not exist",
    CLAIM_NOT_MADE,
)
_BLANK = re.compile(r"<(\w+)>")
_PATTERNS = {
    phrase: (_BLANK.sub(r'(?P<\1>[^\\s"]+(?:\\ [^\\s"]*)?)', re.escape(phrase)))
    for phrase in _PHRASES
}
_VERDICT = re.compile(r"0/(\d{1,9}) nodes are available: (.*?)(?:\.+(?: .*)?)?", re.DOTALL)
_COUNTED = re.compile(r"(\d{1,9}) (.*?)(?:, (?=\d)|$)", re.DOTALL)


def counted_phrases(message: str) -> dict[str, int]:
    """Nodes by phrase, from the part before preemption. A refusal of the pod counts for all."""
    if not (verdict := _VERDICT.fullmatch(message)):
        return {message: 0} if message else {}
    nodes, said = verdict.groups()
    counts: Counter[str] = Counter()
    for count, phrase in _COUNTED.findall(said) if said[:1].isdecimal() else [(nodes, said)]:
        counts[phrase] += int(count)
    return dict(sorted(counts.items()))


def form_of(phrase: str) -> str:
    """The known phrase that it is, with blanks for its names."""
    return next(
        (form for form, pattern in _PATTERNS.items() if re.fullmatch(pattern, phrase)), OTHER
    )


def renamed(phrase: str, rename: Callable[[str, str], str]) -> str:
    """With `rename(kind, name)` for each name in it; an unknown phrase becomes `other`."""
    form = form_of(phrase)
    names = form in _PATTERNS and re.fullmatch(_PATTERNS[form], phrase)
    return _BLANK.sub(lambda blank: rename(blank[1], names[blank[1]]), form) if names else OTHER


def comparable(reasons: dict[str, int]) -> Counter[str]:
    """Without what differs between releases, or between a cluster and its twin."""
    counts: Counter[str] = Counter()
    for phrase, count in reasons.items():
        form = form_of(phrase)
        if form in _TAINT_PHRASES:
            form = UNTOLERATED
        counts[phrase if form.startswith("Insufficient") else form] += count
    return counts


def is_about_volumes(phrase: str) -> bool:
    return form_of(phrase) in _VOLUME_PHRASES


def spelled(reasons: dict[str, int]) -> str:
    """As the scheduler says it, the commonest first."""
    ranked = sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{count:,} {phrase}" if count else phrase for phrase, count in ranked)
