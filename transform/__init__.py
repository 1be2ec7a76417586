"""Stage two: redact a snapshot, and infer what its nodes really hold."""

from ghostgpu.snapshot.findings import Finding
from ghostgpu.transform.comparison.changes import Difference
from ghostgpu.transform.comparison.comparing import Comparison, diff
from ghostgpu.transform.fleet import Fleet, load_fleet
from ghostgpu.transform.inference.pools import Mig, Pool
from ghostgpu.transform.inference.views import query
from ghostgpu.transform.privacy.account import redact
from ghostgpu.transform.synthesis.publishing import synth

__all__ = [
    "Comparison",
    "Difference",
    "Finding",
    "Fleet",
    "Mig",
    "Pool",
    "diff",
    "load_fleet",
    "query",
    "redact",
    "synth",
]
