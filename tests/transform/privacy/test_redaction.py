"""Nothing private gets out, and nothing that a scheduler needs gets lost."""

import copy
import json
import random
import stat
import zipfile

import pyarrow.parquet as pq
import pytest

from ghostgpu.cli import outputs
from ghostgpu.snapshot import Snapshot, read_snapshot, write_snapshot
from ghostgpu.snapshot.format import Gap, Metadata
from ghostgpu.transform import redact
from ghostgpu.transform.hardware import tables
from ghostgpu.transform.privacy import keep_list, redaction
from support.builders import (
    CASES,
    DEMO,
    H100,
    PRIVATE,
    all_cases,
    case_path,
    device,
    device_class,
    documents,
    failure,
    gpus,
    node,
    rendered,
    resource_slice,
    run,
    saved,
)
from support.planting import MARKERS, ZONE, every_field, plant, positions, selector


def decoded(path):
    file = pq.ParquetFile(path)
    return repr([file.read().to_pylist(), file.metadata.metadata, file.metadata.created_by])


@pytest.mark.parametrize("marker", MARKERS)
def test_a_marker_in_any_one_position_does_not_survive(marker, tmp_path):
    original = every_field()
    places = [place for place in positions(original) if place[0][1] != "kind"]
    assert len(places) > 800
    for path, is_key in places:
        # The node travels with its slices, or they would be dropped as orphans.
        items = copy.deepcopy(original)
        plant(items, path, is_key, marker)
        changed = items[path[0]]
        owner = original[path[0]]["spec"].get("nodeName", "n1")
        others = [i for i in original if i["kind"] == "Node" and i["metadata"]["name"] == owner]
        snapshot = redact(read_snapshot(saved(tmp_path, [changed, *others])))
        assert "zqxj" not in repr([list(snapshot.rows), snapshot.metadata]).lower(), path


@pytest.mark.parametrize("seed", range(6))
def test_markers_reach_no_output_and_redaction_is_stable(seed, tmp_path):
    generator = random.Random(seed)
    items = [*every_field(), node("sound")]
    places = [place for place in positions(items[:-1]) if place[0][1] != "kind"]
    # Deepest first, so that renaming a key does not hide the places beneath it.
    for path, is_key in sorted(generator.sample(places, 90), key=lambda p: (-len(p[0]), p[1])):
        plant(items, path, is_key, generator.choice(MARKERS))
    raw = saved(tmp_path, items)
    commands = [
        ["redact", raw, "-o", "once.parquet", "--review"],
        ["render", raw, "--all-nodes", "--target=kwok", "--target=kueue", "--target=karpenter"],
        *(["inspect", raw, f"--format={each}"] for each in ("table", "json", "markdown", "html")),
        ["query", raw, "from nodes left join devices using (pool), findings", "--format=json"],
    ]
    said = "".join(run(*command).output for command in commands)
    said += run("diff", raw, DEMO, code=1).output
    assert "zqxj" not in (said + decoded("once.parquet")).lower()
    run("redact", "once.parquet", "-o", "twice.parquet")
    assert (tmp_path / "once.parquet").read_bytes() == (tmp_path / "twice.parquet").read_bytes()
    assert run("render", raw).output == run("render", "once.parquet").output


def test_the_files_own_metadata_is_redacted(tmp_path):
    gaps = [Gap("acme"), Gap("class-dropped", "acme")]
    private = Metadata("acme", "v1.34.8-acme", keep=["acme"], gaps=gaps)
    write_snapshot(Snapshot(private, read_snapshot(DEMO).rows), "raw.parquet")
    assert "acme" not in run("render", "raw.parquet").output
    run("redact", "raw.parquet", "-o", "safe.parquet")
    assert "acme" not in decoded("safe.parquet")
    assert "v1.34.8" in decoded("safe.parquet")


@pytest.mark.parametrize("name", CASES)
def test_a_redacted_case_holds_nothing_private(name):
    write_snapshot(redact(read_snapshot(case_path(name))), "safe.parquet")
    assert not PRIVATE.search(decoded("safe.parquet"))


def test_redacted_input_is_surveyed_only_if_it_holds_something_private(monkeypatch):
    run("redact", DEMO, "-o", "once.parquet")
    surveys, survey = [], redaction.Survey
    monkeypatch.setattr(redaction, "Survey", lambda **how: surveys.append(how) or survey(**how))
    clean = read_snapshot("once.parquet")
    rows = list(clean.rows)
    assert sorted(redact(clean).rows) == sorted(rows)
    assert not surveys

    last = max(row for row in rows if row.kind == "Node")
    planted = last._replace(object=last.object.replace(b'"labels":{', b'"labels":{"acme":"acme",'))
    again = redact(Snapshot(clean.metadata, [planted if row is last else row for row in rows]))
    assert len(surveys) == 1
    assert len(list(again.rows)) == len(rows)
    assert not any(b"acme" in row.object for row in again.rows)


def test_raw_and_redacted_render_the_same_bytes_and_reports(tmp_path):
    raw = saved(tmp_path, all_cases() + every_field()[-4:])
    run("redact", raw, "-o", "once.zip")
    run("redact", "once.zip", "-o", "twice.zip")
    run("snapshot", "--from", raw, "--redact", "-o", "direct.zip")
    assert len({path.read_bytes() for path in tmp_path.glob("*.zip")}) == 1
    assert zipfile.ZipFile("once.zip").namelist() == ["snapshot.parquet"]
    for command in (["render", "--all-nodes"], ["inspect", "--format=html"]):
        redacted = run(*command, "once.zip").output
        assert redacted == run(*command, raw).output
        assert not PRIVATE.search(redacted)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        (ZONE, "us-west-2a", "us-west-2a"),
        (ZONE, "europe-west4-b", "europe-west4-b"),
        (ZONE, "eastus2-1", "eastus2-1"),
        (ZONE, "us-acme-1a", "value-0001"),
        ("node.kubernetes.io/instance-type", "acme.large", "value-0001"),
        ("node.kubernetes.io/instance-type", "Standard_acme_v3", "value-0001"),
        ("nvidia.com/mig.config", "all-1g.10gb.me", "all-1g.10gb.me"),
        ("nvidia.com/mig.config", "all-acme", "value-0001"),
        ("nvidia.com/cuda.driver-version.full", "580.95.05-acme", "580.95.05"),
        ("nvidia.com/cuda.driver-version.full", "10.77.0.1", "value-0001"),
        ("nvidia.com/gpu.product", "NVIDIA-Z900-Unreleased", "NVIDIA-Z900-Unreleased"),
        ("nvidia.com/gpu.machine", "Host7.acme.internal", "value-0001"),
        ("nvidia.com/gpu.machine", "N1", "value-0001"),
        ("nvidia.com/gpu.machine", "Ip-10-1-2-3", "value-0001"),
        ("nvidia.com/gpu.mode", "unknown", "unknown"),
    ],
)
def test_a_value_is_kept_only_in_its_generic_form(key, value, expected):
    [twin] = rendered([node(labels=H100 | {key: value})], kind="Node")
    assert twin["metadata"]["labels"][key] == expected


def test_every_listed_instance_type_and_product_is_generic():
    assert all(
        keep_list.has_form(row.instance_type, "instance_type")
        for row in tables.instance_types().values()
    )
    products = [name for card in tables.cards().values() for name in card.products]
    assert all(keep_list.has_form(name, "hardware_name") for name in products)


def test_a_sites_attribute_is_not_trusted_for_being_on_a_known_driver():
    devices = [device("gpu-0", **{"acme.io/model": "Acme", "acme.io/id": 987654})]
    text = run("render", "-", input=[node(), resource_slice("n1", devices)]).stdout
    assert not PRIVATE.search(text)
    assert "987654" not in text


def test_a_glob_that_matches_nothing_is_noted():
    assert "keep-unmatched" in run("render", DEMO, "--keep=example.com").stderr
    assert "keep-unmatched" not in run("render", DEMO, "--keep=example.com/*").stderr
    assert "keep-unmatched" not in run("render", DEMO, "--keep=amd.com/gpu").stderr


def test_selectors_still_select_the_same_nodes():
    items = [node(f"acme-{rank}", H100 | {"acme.io/rank": str(rank)}) for rank in (5, 20, 100)]
    selectors = [
        selector("acme.io/rank", "Gt", "10"),
        selector("kubernetes.io/hostname", "In", "acme-5"),
        selector("metadata.name", "In", "acme-5", part="matchFields"),
    ]
    for index, each in enumerate(selectors):
        items.append(resource_slice(None, gpus(1), pool={"name": f"p{index}"}, nodeSelector=each))
    twin = rendered(items)
    nodes = {d["metadata"]["name"]: d["metadata"]["labels"] for d in twin if d["kind"] == "Node"}
    selected = []
    for piece in (each for each in twin if each["kind"] == "ResourceSlice"):
        [[requirement]] = piece["spec"]["nodeSelector"]["nodeSelectorTerms"][0].values()
        assert requirement["operator"] == "In"
        key, values = requirement["key"], requirement["values"]
        selected.append([n[-1] for n, labels in nodes.items() if labels.get(key, n) in values])
    # In name order the ranks are 100, 20 and 5.
    assert selected == [["0", "1"], ["2"], ["2"]]


@pytest.mark.parametrize(
    ("expression", "is_kept"),
    [
        ("device.attributes['gpu.nvidia.com'].profile == '1g.10gb'", True),
        ('device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("40Gi")) >= 0', True),
        ("device.attributes['gpu.nvidia.com'].productName == 'NVIDIA H100 80GB HBM3'", True),
        ("device.attributes['gpu.nvidia.com'].productName.contains('Acme Special')", False),
        ("device.driver == 'gpu.nvidia.com' /* acme */", False),
        ("device.driver == '\\x61cme'", False),
    ],
)
def test_a_class_survives_only_if_every_token_can_be_made_safe(expression, is_kept):
    items = [node(), resource_slice("n1", gpus(1)), device_class("mig.nvidia.com", expression)]
    result = run("render", "-", input=items)
    assert len(documents(result.stdout, "DeviceClass")) == is_kept
    assert ("--keep 'mig.nvidia.com'" in result.stderr) != is_kept
    [kept] = rendered(items, "--keep=mig.nvidia.com", kind="DeviceClass")
    assert kept["spec"]["selectors"][0]["cel"]["expression"] == expression


def test_keep_leaves_what_it_matches_but_never_node_names(tmp_path):
    taint = {"key": "acme.io/team", "value": "acme-a", "effect": "NoSchedule"}
    labels = H100 | {"acme.io/team": "acme-a", "other.io/x": "secret"}
    items = [
        node("secret-host", labels, {"nvidia.com/gpu": "8", "acme.io/fpga": "1"}, taints=[taint])
    ]
    text = run("render", "-", "--keep=acme.io/*", input=items).stdout
    [twin] = documents(text, "Node")
    assert twin["metadata"]["labels"]["acme.io/team"] == "acme-a"
    assert taint in twin["spec"]["taints"]
    assert twin["status"]["capacity"]["acme.io/fpga"] == "1"
    assert "secret" not in text
    assert "secret-host" not in run("render", "-", "--keep=*", input=items).stdout

    raw = saved(tmp_path, items)
    run("redact", raw, "-o", "kept.parquet", "--keep=acme.io/*")
    run("redact", raw, "-o", "safe.parquet")
    assert stat.S_IMODE((tmp_path / "kept.parquet").stat().st_mode) == 0o600
    assert run("render", "kept.parquet", "--keep=acme.io/*").stdout == text
    assert "acme" not in run("render", "kept.parquet").output
    assert "[keep-too-late]" in run("render", "safe.parquet", "--keep=*").stderr


def test_the_map_is_private_and_translates_back(tmp_path):
    result = run(
        "redact", case_path("hami-t4x4"), "-o", "safe.parquet", "--map", "map.json", "--review"
    )
    table = json.loads((tmp_path / "map.json").read_text())
    assert table["node"] == {"node-0001": "gpu-18-1.acme.internal"}
    assert table["twin-node"] == {"tesla-t4-4gpu-shared-0": "gpu-18-1.acme.internal"}
    assert len(table["gpu-uuid"]) == 4
    assert stat.S_IMODE((tmp_path / "map.json").stat().st_mode) == 0o600
    assert {"node-0001", "v1.31.4", "nvidia.com/gpu"} <= set(result.stdout.splitlines())
    assert "models: Tesla-T4" in result.stderr
    assert not PRIVATE.search(result.output)


def test_redact_never_overwrites_its_input(tmp_path):
    raw = saved(tmp_path, [node()])
    assert "would be lost" in failure("redact", raw, "-o", raw, code=2)


def test_a_file_too_large_for_github_is_warned_of(monkeypatch):
    assert "25 MB" not in run("redact", DEMO, "-o", "fleet.zip").stderr
    monkeypatch.setattr(outputs, "GITHUB_ATTACHMENT_BYTES", 1000)
    assert "25 MB" in run("redact", DEMO, "-o", "fleet.zip").stderr
