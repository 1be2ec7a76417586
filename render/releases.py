"""The Kubernetes release that a twin is for."""

import re
from dataclasses import dataclass

from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.transform.cluster.objects import Cluster

OLDEST_MINOR = 34
# From supported_releases.txt of kwok v0.8.0. Off Linux, kwokctl can get no other patch.
KWOKCTL_PATCHES = {34: 8, 35: 5, 36: 1}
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
        return release if given.count(".") > 1 else obtainable(release)
    return obtainable(max(Release(OLDEST_MINOR), source_release(cluster) or Release(OLDEST_MINOR)))


def obtainable(release: Release) -> Release:
    return Release(release.minor, KWOKCTL_PATCHES.get(release.minor, release.patch))


def source_release(cluster: Cluster) -> Release | None:
    return cluster.version and Release(*cluster.version)


def parse_release(text: str) -> Release | None:
    match = _VERSION.fullmatch(text)
    return Release(int(match[1]), int(match[2] or 0)) if match else None
