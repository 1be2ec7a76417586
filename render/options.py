from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    """Each field means what the flag of `ghostgpu render` does."""

    targets: tuple[str, ...] = ("kwok",)
    nodes: bool = True
    kwok_taint: bool = True
    kube_version: str | None = None
    scale: tuple[str, ...] = ()
    occupied: bool = False
    node_class: str | None = None
    run_seconds: tuple[float, float] = (60, 60)
    workloads: bool = False
    queues: bool = False
