"""Builds programs from the Go modules that are pinned beside this file."""

import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path

from ghostgpu.replay.installing.parts import HERE, Module, definitions_beside
from ghostgpu.snapshot.errors import GhostgpuError

OLDEST_GO = "1.26.3"
_LINES_SHOWN = 5
# Inlining and debug data take much of a build, and a twin needs neither.
_QUICK = ("-gcflags", "all=-l -dwarf=false")


def is_new_enough(go: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(each) for each in re.findall("[0-9]+", text)[:3]]

    try:
        said = subprocess.run([go, "env", "GOVERSION"], capture_output=True, text=True).stdout
    except OSError:
        return False
    return numbers(said) >= numbers(OLDEST_GO)


def build(
    go: str, name: str, module: Module, folder: Path, progress: Callable[[str, int], None]
) -> None:
    def run(verb: str, *arguments: str, doing: str) -> str:
        """Returns the last line that it prints. Go prints one for each download and package."""
        last: deque[str] = deque([""], _LINES_SHOWN)
        settings = {"CGO_ENABLED": "0", "GOFLAGS": "-mod=readonly -buildvcs=false", "GOWORK": "off"}
        with subprocess.Popen(
            [go, verb, "-C", HERE / name, *arguments],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            try:
                for count, line in enumerate(process.stdout or (), 1):
                    last.append(line.rstrip())
                    progress(doing, count)
            except BaseException:
                process.terminate()
                raise
        if process.returncode:
            said = "".join(f"  {line[:400]}\n" for line in last if line)
            raise GhostgpuError(
                f"Go could not build {name}. Its output ends:",
                f"{said}Check the network, GOPROXY and the free space, and run the same command "
                "again. It goes on from where it stopped.",
            )
        return last[-1]

    def listed(field: str) -> str:
        return run("list", "-m", "-f", f"{{{{.{field}}}}}", module.path, doing=name)

    flags = ["-s", "-w"]
    if module.version_package:
        version = listed("Version")
        major, minor, _ = version.removeprefix("v").split(".")
        told = {"gitVersion": version, "gitMajor": major, "gitMinor": minor}
        flags += (f"-X {module.version_package}.{key}={value}" for key, value in told.items())
    for program, package in module.programs.items():
        output = ["-ldflags", " ".join(flags), "-o", str(folder / program)]
        run("build", "-v", *_QUICK, *output, str(Path(module.path, package)), doing=program)
    if module.definitions:
        (copies := definitions_beside(folder / name, name)).mkdir()
        for path in Path(listed("Dir"), module.definitions).glob("*.yaml"):
            shutil.copyfile(path, copies / path.name)
