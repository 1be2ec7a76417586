"""Stage two: redact a snapshot, and infer what its nodes really hold."""

from importlib import import_module
from typing import TYPE_CHECKING

from ghostgpu.snapshot.findings import Finding

if TYPE_CHECKING:
    from ghostgpu.transform.comparison.changes import Difference
    from ghostgpu.transform.comparison.comparing import Comparison, diff
    from ghostgpu.transform.inference.fleet import Fleet
    from ghostgpu.transform.inference.pools import Mig, Pool
    from ghostgpu.transform.inference.views import query
    from ghostgpu.transform.pipeline import load_fleet
    from ghostgpu.transform.public_case import redact
    from ghostgpu.transform.questions import fit, why
    from ghostgpu.transform.synthesis.publishing import synth

__all__ = [
    "Comparison",
    "Difference",
    "Finding",
    "Fleet",
    "Mig",
    "Pool",
    "diff",
    "fit",
    "load_fleet",
    "query",
    "redact",
    "synth",
    "why",
]
_HOMES = {
    "pipeline": ("load_fleet",),
    "inference.fleet": ("Fleet",),
    "inference.pools": ("Mig", "Pool"),
    "inference.views": ("query",),
    "questions": ("fit", "why"),
    "public_case": ("redact",),
    "comparison.comparing": ("Comparison", "Difference", "diff"),
    "synthesis.publishing": ("synth",),
}


def __getattr__(name: str) -> object:
    """A name is imported when it is used, so that each command loads only its own part."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
