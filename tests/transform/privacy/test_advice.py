"""A selector that cannot be aliased is withheld, and the narrowest --keep is advised."""

import json
import re

import pytest

from ghostgpu.snapshot import read_snapshot
from support.builders import H100, PRIVATE, device, fault, node, resource_slice, run, saved
from support.scenario import NVIDIA, SITE, claiming, request

FLEET = [
    node("acme-1", H100 | {"acme.io/tenant": "acme-bank"}),
    resource_slice("acme-1", [device("gpu-0", productName="NVIDIA A100", uuid="GPU-1")]),
    resource_slice("acme-1", [device("a", fabric="blue-1", rack="acme-7")], "nic.acme.io"),
]


def redacted(workload, folder, *flags):
    flags = ["-f", workload, "-o", "case.zip", "--map=map", "--review", *flags]
    return run("redact", saved(folder, FLEET), *flags)


def advised(said):
    text = run("translate", "--map=map", input=said.stderr).stdout
    return [f"--keep={name}" for name in re.findall(r"--keep '([^']*)'", text)]


def claim_in(file):
    [row] = [row for row in read_snapshot(file).rows if row.kind == "ResourceClaim"]
    return json.loads(row.object)


@pytest.mark.parametrize(
    ("expression", "keeps"),
    [
        (
            "device.attributes['resource.kubernetes.io'].pcieRoot.startsWith('pci0')",
            ["resource.kubernetes.io/pcieRoot"],
        ),
        (
            f"{NVIDIA}.uuid.endsWith('-1') && {SITE}.fabric.startsWith('blue')",
            ["nic.acme.io/fabric", "gpu.nvidia.com/uuid"],
        ),
        (f"{NVIDIA}.productName.split(' ')[0] == 'x'", ["acme-q"]),
    ],
)
def test_the_advice_is_narrow_and_works_and_is_not_needed_again(expression, keeps, tmp_path):
    work = saved(tmp_path, claiming("q", request("gpu.nvidia.com", expression)), "work")
    said = redacted(work, tmp_path)
    assert not PRIVATE.search(said.output)
    flags = advised(said)
    assert flags == [f"--keep={name}" for name in keeps]
    said = redacted(work, tmp_path, *flags)
    assert "claim-withheld" not in said.stderr
    assert not re.search("acme-bank|acme-7|acme-1", said.stdout)
    again = run("redact", "case.zip", "-o", "again.zip").stderr
    assert not re.search("claim-withheld|keep-not-repeated", again)
    assert claim_in("again.zip") == claim_in("case.zip")


def test_keeping_everything_is_cautioned_against_and_not_repeated_unasked(tmp_path):
    assert (
        "[keep-everything]" in redacted(fault("privacy/advice.json"), tmp_path, "--keep=*").stderr
    )
    assert not PRIVATE.search(run("redact", "case.zip", "--review").output)


@pytest.mark.parametrize(
    ("name", "secret"), [("cel-not-ascii", "GB200|"), ("cel-address", "10.77")]
)
def test_a_literal_that_only_looks_public_is_withheld(name, secret, tmp_path):
    said = redacted(fault(f"privacy/{name}.json"), tmp_path)
    assert (secret in said.output, "claim-withheld" in said.stderr) == (False, True)


def test_a_pattern_of_public_card_names_passes(tmp_path):
    assert (
        "matches('^.*a100.*$')" in redacted(fault("privacy/cel-lower-case.json"), tmp_path).stdout
    )


def test_a_value_in_a_message_is_believed_only_if_a_node_has_it():
    said = run(
        "fit",
        fault("privacy/message-value.json"),
        "--format=json",
        "-f",
        fault("privacy/message-value.json"),
    )
    run("snapshot", "--from", fault("privacy/message-value.json"), "--workloads", "--redact")
    review = run("redact", "snapshot.parquet", "--review").stdout
    assert "{nvidia.com/gpu.product: value-" in review
    assert not PRIVATE.search(review + said.output)


def test_a_review_begins_with_what_was_kept_and_ends_with_aliases():
    items = [node("acme-1", H100 | {"acme.io/team": "zz-acme", "acme.io/rack": "acme-7"})]
    lines = run("redact", "-", "--review", "--keep=acme.io/t*", input=items).stdout.splitlines()
    wanted = ["zz-acme", "acme.io/team", "8", "allocatable", "apiVersion", "node-0001"]
    assert [each for each in lines if each in wanted] == wanted
