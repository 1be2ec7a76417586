"""What `setup` can install, and where it puts it."""

import hashlib
import os
import tomllib
from pathlib import Path

import msgspec

HERE = Path(__file__).parent
KUBERNETES = "kubernetes"


class Module(msgspec.Struct):
    """`programs` and `definitions` are folders within it. The latter holds its CRDs.

    A program with a `version_package` takes itself for v0.0.0 unless the build tells it more.
    """

    path: str
    programs: dict[str, str]
    definitions: str = ""
    version_package: str = ""


class Part(msgspec.Struct):
    title: str
    megabytes: int
    minutes: int
    modules: dict[str, Module]
    platforms: list[str] = []
    packages: list[str] = []

    @property
    def programs(self) -> list[str]:
        return [name for module in self.modules.values() for name in module.programs]

    @property
    def digest(self) -> str:
        """Of all that it pins, so that a later ghostgpu replaces what an earlier one installed."""
        sums = ((HERE / name / "go.sum").read_bytes() for name in self.modules)
        pins = msgspec.json.encode([self.modules, self.packages])
        return hashlib.sha256(b"".join([pins, *sums])).hexdigest()


PARTS = msgspec.convert(tomllib.loads((HERE / "parts.toml").read_text()), dict[str, Part])


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("GHOSTGPU_CACHE") or shared / "ghostgpu").absolute()


def definitions_beside(program: str | Path, name: str) -> Path:
    """The folder of a queueing program's own CRDs."""
    return Path(program).with_name(f"{name}-crds")
