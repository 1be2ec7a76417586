"""No command prints a real name unless it is asked to."""

import pytest

from ghostgpu.cli import main, options
from ghostgpu.snapshot import read_snapshot, write_snapshot
from support.builders import DEMO, PRIVATE, all_cases, run, saved
from support.planting import every_explaining_field, every_field, every_workload_field

FORMATS = ("table", "json", "markdown", "html")
VIEWS = ("nodes", "pools", "cards", "devices", "units", "findings", "pods")
EVERYTHING = " union all by name ".join(f"select {view}::text from {view}" for view in VIEWS)
USES = {
    "snapshot": [["--from", "FILE"], ["--from", "FILE", "--redact", "-o", "safe.zip"]],
    "render": [
        ["FILE", "--all-nodes", "--scale=200%"],
        ["FILE", "--target=operator", "--target=kai", "--target=kueue", "--target=stages"],
        ["FILE", "--target=kind-nodes", "--target=karpenter"],
        ["FILE", "--target=kind"],
        ["FILE", "--workloads"],
    ],
    "capture": [["--from", "FILE"]],
    "inspect": [["FILE", f"--format={each}"] for each in FORMATS],
    "query": [["FILE", EVERYTHING, "--all-nodes", "--format=csv"]],
    "redact": [["FILE", "-f", "WORKLOAD", "--review", "-o", "safe.zip", "--map", "map.json"]],
    "diff": [["FILE", DEMO], [DEMO, "FILE", "--format=json", "--by-node"]],
    "why": [*(["FILE", f"--format={each}"] for each in FORMATS), ["FILE", "-f", "WORKLOAD"]],
    "fit": [["FILE", "--within=acme.io/team"], ["FILE", "-f", "WORKLOAD", "--format=json"]],
}
# The tests of `replay` search its output, and real names are what `up` and `translate` are for.
NOT_TRIED_HERE = {"synth", "rbac", "setup", "replay", "up", "translate"}


def test_every_command_and_target_is_tried():
    assert {*USES, *NOT_TRIED_HERE} == main.commands.keys()
    flags = {word for use in USES["render"] for word in use}
    assert {f"--target={name}" for name in options.TARGETS} - flags == {"--target=kwok"}


@pytest.mark.parametrize(
    ("command", "arguments"), [(name, use) for name, uses in USES.items() for use in uses]
)
def test_a_command_prints_nothing_private(command, arguments, tmp_path):
    dump = saved(
        tmp_path,
        all_cases() + every_field()[-4:] + every_workload_field() + every_explaining_field(),
    )
    write_snapshot(read_snapshot(dump, workloads=True), "FILE")
    saved(tmp_path, every_workload_field(), "WORKLOAD")
    said = run(command, *arguments, code=int(command == "diff")).output
    assert len(said) > 50
    assert not PRIVATE.search(said)
