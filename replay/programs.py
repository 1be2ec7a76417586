"""Finds the programs of a control plane. Nothing is downloaded."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ghostgpu.render.releases import OLDEST_MINOR, Release
from ghostgpu.replay.installing.parts import PARTS, cache_folder
from ghostgpu.snapshot.errors import GhostgpuError

NAMES = ("etcd", "kube-apiserver", "kube-scheduler")
CONTROLLERS = "kube-controller-manager"
_HOW_TO_GET = f"""\
Run `ghostgpu setup`, which fetches them from conda-forge. Or get Kubernetes 1.{OLDEST_MINOR}
or later and etcd, and pass their folder as --binaries. `ghostgpu fit` needs none of them."""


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

    def lacking(self, part: str) -> list[str]:
        """Of the programs that `ghostgpu setup` installs for it."""
        return [name for name in PARTS[part].programs if name not in self.paths]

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


def find_programs(*folders: str, needed: Sequence[str] = NAMES) -> Programs:
    """In `folders` if any are given; else each in KUBEBUILDER_ASSETS, the cache or PATH.

    Those that are not `needed` are always looked for in the usual places too.
    """
    cache = str(cache_folder() / "bin")
    usual = [os.environ.get("KUBEBUILDER_ASSETS"), cache, os.environ.get("PATH")]

    def find(names: Sequence[str], places: Sequence[str | None]) -> dict[str, str]:
        search = os.pathsep.join(filter(None, places))
        paths = ((name, shutil.which(name, path=search)) for name in names)
        return {name: str(Path(path).absolute()) for name, path in paths if path}

    found = find(needed, folders or usual)
    if missing := [name for name in needed if name not in found]:
        where = " or ".join(folders) or f"KUBEBUILDER_ASSETS, {cache} or PATH"
        raise GhostgpuError(f"cannot find {', '.join(missing)} in {where}.", _HOW_TO_GET)
    others = [name for part in PARTS.values() for name in part.programs]
    return Programs(find(others, [*folders, *usual]) | found)
