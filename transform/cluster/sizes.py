"""The largest fleet that `synth` and `--scale` will make. A larger one would exhaust memory."""

from ghostgpu.snapshot.errors import GhostgpuError

_MOST = {"nodes": 1_000_000, "DRA devices": 1_000_000, "labels": 100_000_000}


def check_size(submitter: str, *, nodes: int, devices: int = 0, labels: int = 0) -> None:
    for (what, most), count in zip(_MOST.items(), (nodes, devices, labels), strict=True):
        if count > most:
            raise GhostgpuError(
                f"{submitter} asks for {count:,} {what}, which is more than {most:,}.",
                "Ask for fewer nodes.",
            )
