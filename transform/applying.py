"""Reads what `--apply` names."""

import json
import re

from ghostgpu.snapshot.dumps.opening import opened
from ghostgpu.snapshot.dumps.reading import read_snapshot
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.workloads.files import read_workloads

_DESCRIPTION = re.compile(rb"""^\W*pools["']?\s*:""", re.MULTILINE)


def read_applied(given: str) -> Snapshot:
    """Manifests, a description of pools or a snapshot of nodes; or one object as JSON."""
    if given.startswith("{"):
        try:
            return read_workloads(json.loads(given), is_applied=True)
        except ValueError as error:
            raise GhostgpuError(f"--apply is not valid JSON: {error}.", "Or give a file.") from None
    head = b""
    if given != "-":
        with opened(given) as file:
            head = file.read(1 << 16).replace(b"\0", b"")
    if head.startswith((b"PAR1", b"PK")):
        return read_snapshot(given)
    if _DESCRIPTION.search(head) and b"apiVersion" not in head:
        from ghostgpu.transform.synthesis.publishing import synth

        return synth(given)
    return read_workloads(given, is_applied=True)
