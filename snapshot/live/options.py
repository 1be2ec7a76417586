from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """Which cluster to read, and as whom. Each field means what kubectl's flag does."""

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    selector: str | None = None
    request_timeout: float = 60.0
