"""Fetches packages from conda-forge, with py-rattler."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rattler import Gateway, RepoDataRecord, VirtualPackage, exceptions, install, solve

from ghostgpu.snapshot.errors import GhostgpuError

_FAILURES = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidChannelError,
    exceptions.IoError,
    exceptions.SolverError,
)


class Download:
    """Making one reads the channel's index. `work` keeps what has come, for another try."""

    def __init__(self, channel: str, packages: Sequence[str], work: Path) -> None:
        self._channel, self._work = channel, work
        with self._explained():
            gateway = Gateway(cache_dir=work / "index")
            solving = solve([channel], packages, gateway, virtual_packages=VirtualPackage.detect())
            self._records: list[RepoDataRecord] = asyncio.run(solving)

    @property
    def megabytes(self) -> int:
        return round(sum(each.size or 0 for each in self._records) / 10**6)

    def into(self, prefix: Path) -> None:
        with self._explained():
            cache, is_live = self._work / "packages", sys.stderr.isatty()
            asyncio.run(install(self._records, prefix, cache, show_progress=is_live))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise GhostgpuError(
                f"cannot fetch from {self._channel}: {' '.join(str(error).split())}",
                "Check the network, HTTPS_PROXY and the free space, or name a mirror of "
                "conda-forge with --channel. Then run the same command again.",
            ) from None
