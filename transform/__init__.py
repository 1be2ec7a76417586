"""Stage two: redact a snapshot, and infer what its nodes really hold."""

from ghostgpu.snapshot.findings import Finding
from ghostgpu.transform.comparison.comparing import Comparison, Difference, diff
from ghostgpu.transform.fleet import Fleet, Mig, Pool, load_fleet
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
