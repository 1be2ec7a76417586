"""The Kubernetes release that a twin is for, and the command that creates it."""

import re
from dataclasses import dataclass

from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.transform.cluster.gates import gates_to_set
from ghostgpu.transform.cluster.objects import Cluster

OLDEST_MINOR = 34
_VERSION = re.compile(r"v?1\.(\d{1,2})(?:\.(\d{1,3})(?:[-+].*)?)?")


@dataclass(frozen=True, order=True)
class Release:
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return f"v1.{self.minor}.{self.patch}"


def choose_release(given: str | None, cluster: Cluster) -> Release:
    if given is not None:
        release = parse_release(given)
        if release is None or release.minor < OLDEST_MINOR:
            raise MisuseError(
                f"--kube-version {given} is not a release that a twin can run on.",
                f"Give 1.{OLDEST_MINOR} or later; slices from older clusters are converted.",
            )
        return release
    return max(Release(OLDEST_MINOR), source_release(cluster) or Release(OLDEST_MINOR))


def source_release(cluster: Cluster) -> Release | None:
    kubelets = {node.info.get("kubeletVersion", "") for node in cluster.nodes}
    versions = [cluster.metadata.server_version] if cluster.metadata.server_version else kubelets
    return max(filter(None, map(parse_release, versions)), default=None)


def parse_release(text: str) -> Release | None:
    match = _VERSION.fullmatch(text)
    return Release(int(match[1]), int(match[2] or 0)) if match else None


def create_command(cluster: Cluster, release: Release) -> str:
    """The kwokctl line for a cluster that will not silently drop any of these slices' fields."""
    words = [f"KWOK_KUBE_VERSION={release} kwokctl create cluster"]
    gates = gates_to_set(cluster, release.minor)
    if gates:
        words.append(f"--kube-feature-gates={','.join(f'{gate.name}=true' for gate in gates)}")
    if apis := [gate.api for gate in gates if gate.api]:
        words.append(f"--kube-runtime-config={','.join(f'{api}=true' for api in apis)}")
    return " ".join(words)
