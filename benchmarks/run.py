"""Measures whole processes side by side, and prints the table in docs/performance.md."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import fleets
import msgspec

from support.control_plane import ControlPlane, find_programs

GHOSTGPU = Path(sys.executable).with_name("ghostgpu")
HEAVY = ("kubernetes", "pyarrow", "duckdb")
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
MEASURER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def measure(commands, repeats):
    """The median of each, run in turn so that drift in the machine hits all alike."""
    runs = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            with Path("stdout").open("wb") as output:
                wrapped = [sys.executable, "-S", "-c", MEASURER, "cost", *map(str, command)]
                done = subprocess.run(wrapped, stdout=output, stderr=subprocess.PIPE, check=False)
            if done.returncode:
                sys.exit(f"{name} failed: {done.stderr.decode()}")
            seconds, peak = map(float, Path("cost").read_text().split())
            runs[name].append((seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)))
    return {
        name: Cost(*map(statistics.median, zip(*each, strict=True))) for name, each in runs.items()
    }


def dumped(name, pools):
    """Write NAME.json and NAME.parquet, and return what the conversion cost."""
    print(f"Making {name}", file=sys.stderr)
    with Path(f"{name}.json").open("w") as dump:
        dump.write('{"kind": "List", "items": [')
        for index, item in enumerate(fleets.objects(pools, Path())):
            dump.write("," * bool(index) + json.dumps(item))
        dump.write("]}")
    command = [GHOSTGPU, "snapshot", "--from", f"{name}.json", "-o", f"{name}.parquet"]
    return measure({name: command}, 1)[name]


def live(nodes, repeats):
    programs = find_programs() or sys.exit("Needs etcd, kube-apiserver and kubectl, or micromamba.")
    plane = ControlPlane(programs, scheduler=False, audit=False)
    snapshot = [GHOSTGPU, "snapshot", f"--kubeconfig={plane.kubeconfig}"]

    def load(items):
        with ThreadPoolExecutor(4) as loaders:
            list(loaders.map(lambda item: plane.create([item]), items))

    try:
        print(f"Loading {nodes:,} nodes", file=sys.stderr)
        items = list(fleets.objects(fleets.standard(nodes), Path()))
        load(items[::2])
        half = measure({"half": snapshot}, 1)
        load(items[1::2])
        get = ["get", "nodes,resourceslices", "-o", "json"]
        floor = [
            sys.executable,
            Path(__file__).with_name("floor.py"),
            plane.port,
            plane.folder / "ca.crt",
        ]
        commands = {
            "kubectl": [
                programs["kubectl"],
                f"--kubeconfig={plane.kubeconfig}",
                "--cache-dir=.",
                *get,
            ],
            "floor": [*floor, "admin-secret-token"],
            "snapshot": snapshot,
            "snapshot --redact": [*snapshot, "--redact", "-o", "redacted.parquet"],
        }
        return half | measure(commands, repeats)
    finally:
        plane.stop()


def offline(file, repeats):
    commands = {
        "render": [GHOSTGPU, "render", file],
        "redact": [GHOSTGPU, "redact", file, "-o", "redacted.parquet"],
        "inspect": [GHOSTGPU, "inspect", file],
        "diff": [GHOSTGPU, "diff", file, file],
    }
    return measure(commands, repeats)


def decoders(file):
    """What the one dependency beyond the stack's five buys."""
    from ghostgpu.snapshot import read_snapshot
    from ghostgpu.transform.kinds import ENTRIES

    rows = list(read_snapshot(file).rows)

    def seconds(decode):
        started = time.perf_counter()
        for row in rows:
            decode(row)
        return time.perf_counter() - started

    by_kind = {kind: msgspec.json.Decoder(entry.stored) for kind, entry in ENTRIES.items()}
    typed = seconds(lambda row: by_kind[row.kind].decode(row.object))
    return f"msgspec {typed:.2f} s, json {seconds(lambda row: json.loads(row.object)):.2f} s"


def rows(nodes, repeats):
    def ratio(what, value, base, limit, unit="s"):
        measured = f"{value:.2f} s" if unit == "s" else f"{value:.0f} MiB"
        return what, f"{measured}, {value / base:.2f} x", f"{limit} x", value / base <= limit

    cost = live(nodes, repeats)
    kubectl, snapshot = cost["kubectl"], cost["snapshot"]
    yield "`kubectl get nodes,resourceslices -o json`", kubectl, "", None
    yield "Floor: a bare read of the same pages", cost["floor"], "", None
    yield ratio("`snapshot` time, to kubectl", snapshot.seconds, kubectl.seconds, 0.25)
    yield ratio("`snapshot` time, to the floor", snapshot.seconds, cost["floor"].seconds, 1.4)
    yield ratio("`snapshot` memory, to kubectl", snapshot.mib, kubectl.mib, 0.2, "MiB")
    yield ratio("`snapshot` memory, to half the fleet", snapshot.mib, cost["half"].mib, 1.25, "MiB")
    redacting = cost["snapshot --redact"]
    yield ratio("`snapshot --redact` memory, to kubectl", redacting.mib, kubectl.mib, 0.2, "MiB")
    yield "Snapshot size", f"{Path('snapshot.parquet').stat().st_size / 1e6:.1f} MB", "", None

    small = offline("snapshot.parquet", repeats)
    render = small["render"].seconds
    yield ratio("`render`, to kubectl", render, kubectl.seconds, 0.12)
    for name, files in {"redact": 1, "inspect": 1, "diff": 2}.items():
        yield ratio(f"`{name}`, to `render` per file", small[name].seconds, render * files, 2)

    before = dumped("standard", fleets.standard(nodes))
    after = dumped("large", fleets.standard(nodes * 10))
    yield ratio("`snapshot --from` memory, 10 x the nodes", after.mib, before.mib, 1.25, "MiB")
    for name, large in offline("large.parquet", 1).items():
        growth = large.seconds / small[name].seconds
        is_met = growth <= 11 and large.mib < 1536
        yield (
            f"`{name}`, {nodes * 10:,} nodes",
            f"{large}, {growth:.1f} x",
            "11 x, 1536 MiB",
            is_met,
        )

    dumped("tiny", fleets.standard(10))
    imports = [sys.executable, "-c", "import duckdb, pyarrow.parquet"]
    tiny = measure(
        {"render": [GHOSTGPU, "render", "tiny.parquet"], "imports": imports}, repeats + 4
    )
    yield ratio(
        "`render` of 10 nodes, to imports", tiny["render"].seconds, tiny["imports"].seconds, 3
    )
    traced = [sys.executable, "-X", "importtime", GHOSTGPU, "--help"]
    log = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    loaded = [name for name in HEAVY if f" {name}\n" in log]
    yield "`--help` imports of " + ", ".join(HEAVY), ", ".join(loaded) or "none", "none", not loaded

    stresses = {
        f"{nodes // 10:,} shapes": lambda part: fleets.many_shapes(nodes // 10 // part, 10),
        f"{nodes // 5:,} dynamic MIG nodes": lambda part: fleets.dynamic_mig(nodes // 5 // part),
    }
    for what, pools in stresses.items():
        dumped("half", pools(2))
        dumped("whole", pools(1))
        both = measure({n: [GHOSTGPU, "render", f"{n}.parquet"] for n in ("half", "whole")}, 1)
        yield ratio(f"`render`, {what}, to half", both["whole"].seconds, both["half"].seconds, 2.2)
    yield "Decoding the snapshot's objects", decoders("snapshot.parquet"), "", None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # An installed wheel has its bytecode, so let the checkout write some too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        table = list(rows(options.nodes, options.repeats))
    print(
        f"{options.nodes:,} nodes; {os.cpu_count()} cores, {platform.machine()}; "
        f"Python {platform.python_version()}, msgspec {msgspec.__version__}\n"
    )
    print("| Measure | Result | Goal | Met |\n|---|---|---|---|")
    for what, result, goal, is_met in table:
        verdict = {None: "", True: "yes", False: "**no**"}[is_met]
        print(f"| {what} | {result} | {goal} | {verdict} |")


if __name__ == "__main__":
    main()
