"""Puts the programs into the user's cache."""

import fcntl
import platform
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ghostgpu.replay.installing.building import OLDEST_GO, build, is_new_enough
from ghostgpu.replay.installing.parts import KUBERNETES, PARTS, Part, cache_folder
from ghostgpu.snapshot.errors import GhostgpuError

if TYPE_CHECKING:
    from ghostgpu.replay.installing.conda import Download

_CONDA_PLATFORMS = {("Linux", "x86_64"): "linux-64"}
_GO = "go"


class Setup:
    """Making one finds out what is missing, and downloads nothing but conda-forge's index."""

    def __init__(self, names: Sequence[str], channel: str) -> None:
        self.cache = cache_folder()
        self._channel = channel
        self._system = platform.system(), platform.machine()
        wanted = {name: PARTS[name] for name in (KUBERNETES, *names)}
        self.missing = {name: each for name, each in wanted.items() if not self._has(name, each)}
        self._downloads = {
            name: self._download(part.packages)
            for name, part in self.missing.items()
            if _CONDA_PLATFORMS.get(self._system) in part.platforms
        }
        self._go = str(self.cache / _GO / "bin" / _GO)
        self._go_download: Download | None = None
        if len(self.missing) > len(self._downloads):
            self._find_go()

    def _find_go(self) -> None:
        if (found := shutil.which(_GO)) and is_new_enough(found):
            self._go = found
        elif not (self._stamp(_GO).exists() and is_new_enough(self._go)):
            self._go_download = self._download([f"go-nocgo>={OLDEST_GO}"])

    def _stamp(self, name: str) -> Path:
        return self.cache / f"{name}.installed"

    def _has(self, name: str, part: Part) -> bool:
        paths = [self._stamp(name), *(self.cache / "bin" / each for each in part.programs)]
        return all(map(Path.exists, paths)) and self._stamp(name).read_text() == part.digest

    def _download(self, packages: Sequence[str]) -> "Download":
        try:
            from ghostgpu.replay.installing.conda import Download
        except ImportError:
            raise GhostgpuError(
                "setup needs py-rattler, which is not installed.",
                "Install ghostgpu with its extra `twin`, as in `pip install '.[twin]'`, or run "
                "`pip install py-rattler`.",
            ) from None
        return Download(self._channel, packages, self.cache / "downloads")

    def plan(self) -> list[str]:
        """A line for each thing that `run` will download."""
        lines = []
        if go := self._go_download:
            lines.append(f"Go, to build with: {go.megabytes} MB from {self._channel}.")
        for name, part in self.missing.items():
            what = f"{part.title} ({', '.join(part.programs)})"
            if download := self._downloads.get(name):
                lines.append(f"{what}: {download.megabytes} MB from {self._channel}.")
                continue
            lines.append(
                f"{what}: about {part.megabytes} MB of Go modules, and about {part.minutes} "
                "minutes to build on two cores. Go keeps a few GB in its own caches."
            )
            if part.packages:
                lines.append(
                    f"conda-forge has no build of it for {' on '.join(self._system)}. If you have "
                    "those programs, stop here, and put them on PATH or pass --binaries."
                )
        return lines

    def run(self, say: Callable[[str], None], progress: Callable[[str, int], None]) -> None:
        (self.cache / "bin").mkdir(parents=True, exist_ok=True)
        with (self.cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for name, part in self.missing.items():
                if self._has(name, part):
                    continue
                say(f"{'Fetching' if name in self._downloads else 'Building'} {part.title}.")
                with TemporaryDirectory(dir=self.cache) as work:
                    self._place(self._made(name, part, Path(work), progress))
                self._stamp(name).write_text(part.digest)
            shutil.rmtree(self.cache / "downloads", ignore_errors=True)

    def _made(
        self, name: str, part: Part, work: Path, progress: Callable[[str, int], None]
    ) -> list[Path]:
        if download := self._downloads.get(name):
            download.into(work)
            return [work / "bin" / each for each in part.programs]
        if download := self._go_download:
            shutil.rmtree(self.cache / _GO, ignore_errors=True)
            download.into(self.cache / _GO)
            self._stamp(_GO).touch()
            self._go_download = None
        for folder, module in part.modules.items():
            build(self._go, folder, module, work, progress)
        return list(work.iterdir())

    def _place(self, made: list[Path]) -> None:
        """By renaming, so that no command ever finds half of a program."""
        for path in made:
            target = self.cache / "bin" / path.name
            if path.is_dir():
                shutil.rmtree(target, ignore_errors=True)
            path.replace(target)
