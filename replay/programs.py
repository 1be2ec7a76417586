"""Finds etcd, kube-apiserver and kube-scheduler. Nothing is downloaded."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ghostgpu.render.releases import OLDEST_MINOR, Release
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.model.groups import QUEUEING_PROGRAMS

NAMES = ("etcd", "kube-apiserver", "kube-scheduler")
QUEUEING = [program.binary for program in QUEUEING_PROGRAMS.values()]
_HOW_TO_GET = f"""\
Get Kubernetes 1.{OLDEST_MINOR} or later, and pass its folder as --binaries. With conda-forge:

  micromamba create -p ./plane -c conda-forge kubernetes-server etcd
  ghostgpu replay FILE --binaries ./plane/bin

The release archives of Kubernetes and etcd have them too. `ghostgpu fit` needs none of them."""


@dataclass(frozen=True)
class Programs:
    paths: dict[str, str]

    @cached_property
    def release(self) -> Release:
        _, minor, patch = self.version_of("kube-apiserver")
        if minor < OLDEST_MINOR:
            raise GhostgpuError(
                f"{self.paths['kube-apiserver']} is release 1.{minor}.", _HOW_TO_GET
            )
        return Release(minor, patch)

    def version_of(self, name: str) -> tuple[int, ...]:
        path = self.paths[name]
        try:
            done = subprocess.run(
                [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GhostgpuError(f"cannot run {path}: {error}.", _HOW_TO_GET) from None
        if not (found := re.search(rb"([1-9]\d*)\.(\d+)\.(\d+)", done.stdout)):
            raise GhostgpuError(f"`{path} --version` names no release.", _HOW_TO_GET)
        return tuple(map(int, found.groups()))


def find_programs(*folders: str) -> Programs:
    """In `folders` if any are given; else each in KUBEBUILDER_ASSETS, or else on PATH.

    The queueing programs are optional, and are always looked for on PATH too.
    """
    usual = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")]

    def find(names: Sequence[str], places: Sequence[str | None]) -> dict[str, str]:
        search = os.pathsep.join(filter(None, places))
        paths = ((name, shutil.which(name, path=search)) for name in names)
        return {name: str(Path(path).absolute()) for name, path in paths if path}

    found = find(NAMES, folders or usual)
    if missing := [name for name in NAMES if name not in found]:
        where = " or ".join(folders) or "KUBEBUILDER_ASSETS or PATH"
        raise GhostgpuError(f"replay cannot find {', '.join(missing)} in {where}.", _HOW_TO_GET)
    return Programs(found | find(QUEUEING, [*folders, *usual]))
