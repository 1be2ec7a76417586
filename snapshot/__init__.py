"""Stage one: read a cluster or a dump into a snapshot."""

from ghostgpu.snapshot.dumps.reading import read_snapshot
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.format import Snapshot
from ghostgpu.snapshot.live.options import ClusterOptions
from ghostgpu.snapshot.stage import capture_cluster, write_snapshot

__all__ = [
    "ClusterOptions",
    "GhostgpuError",
    "Snapshot",
    "capture_cluster",
    "read_snapshot",
    "write_snapshot",
]
