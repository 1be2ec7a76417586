"""How soon `up` is ready, beside one `replay` and beside kwokctl."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import fleets
import pods
from measuring import GHOSTGPU, dumped, measure, row

from support.builders import EXAMPLES
from support.control_plane import find_program, find_programs
from support.kwok import BINARIES, Simulator, steps_of


def up(nodes, repeats):
    paths = find_programs() or sys.exit("Needs a control plane, or a way to conda-forge.")
    folders = {str(Path(each).parent) for each in paths.values()}
    os.environ["KUBEBUILDER_ASSETS"] = os.pathsep.join(folders)
    items = list(fleets.objects(fleets.standard(nodes // 10), Path()))
    hosts = [each["metadata"]["name"] for each in items if each["kind"] == "Node"]
    dumped("busy", [*items, *pods.objects(hosts, nodes)], "--workloads")
    cases = {
        "the example case, with Kueue": EXAMPLES / "case.zip",
        f"{nodes // 10:,} nodes and {nodes:,} pods": "busy.parquet",
    }
    for what, file in cases.items():
        cost = measure({"up": ready(file), "replay": [GHOSTGPU, "replay", file]}, repeats)
        yield row(f"`up`, {what}", cost["up"], cost["replay"], "One `replay`")

    dumped("wide", fleets.objects(fleets.standard(nodes // 5), Path()))
    own = measure({"up": ready("wide.parquet")}, repeats)["up"]
    yield row(f"`up`, {nodes // 5:,} nodes", own)
    paths = {name: find_program(name) for name in (*BINARIES.values(), "kwokctl")}
    if not all(paths.values()):
        sys.exit(
            "Needs kwok and kwokctl in KUBEBUILDER_ASSETS or PATH. `make conformance` builds them."
        )
    applied, usable = map(
        statistics.median, zip(*(kwok(paths) for _ in range(repeats)), strict=True)
    )
    for what, seconds in (("`kubectl apply`", applied), ("the wait for usable nodes", usable)):
        cells = f"{seconds:.2f} s | | `up` | {seconds / own.seconds:.2f}"
        yield f"| `kwokctl create cluster`, to the end of {what} | {cells} | |"


def ready(file):
    """Its time includes stopping, as that of `replay` does."""
    return [GHOSTGPU, "up", file, "--", "true"]


def kwok(paths):
    """The seconds until the recipe's apply and its wait have ended. Rendering is not counted."""
    with tempfile.TemporaryDirectory() as home:
        simulator = Simulator(Path(home), paths)
        recipe = simulator(f"ghostgpu render {Path.cwd()}/wide.parquet > twin.yaml").stderr
        started, ends = time.perf_counter(), []
        try:
            for step in steps_of(recipe):
                simulator(step)
                ends.append(time.perf_counter() - started)
        finally:
            simulator("kwokctl delete cluster")
    return ends[-2:]
