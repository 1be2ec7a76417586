import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """Which cluster to read, and as whom. Each field means what kubectl's flag does."""

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    selector: str | None = None
    request_timeout: float = 60.0

    def paths(self) -> list[Path]:
        """The kubeconfig files that kubectl would read."""
        if self.kubeconfig:
            return [Path(self.kubeconfig)]
        listed = [Path(part) for part in os.environ.get("KUBECONFIG", "").split(os.pathsep) if part]
        return [path for path in listed or [Path.home() / ".kube" / "config"] if path.exists()]
