"""What redaction has no rule for is an error, and a redacted file's aliases are final."""

import json
import re

import msgspec
import pytest

from ghostgpu.render import RenderOptions, render
from ghostgpu.snapshot import GhostgpuError, Snapshot, read_snapshot, write_snapshot
from ghostgpu.snapshot.format import Metadata, Row
from ghostgpu.snapshot.model.marks import UnmarkedError
from ghostgpu.snapshot.model.registry import STORED
from ghostgpu.transform import diff, load_fleet, redact
from ghostgpu.transform.cluster.reading import read_cluster
from ghostgpu.transform.privacy.aliases import Survey
from ghostgpu.transform.privacy.globs import Globs
from ghostgpu.transform.privacy.redaction import redact_clusters
from support.builders import (
    DEMO,
    H100,
    PRIVATE,
    device,
    fault,
    node,
    rendered,
    resource_slice,
    run,
    saved,
)
from support.planting import every_field, whole_snapshot

TEAMS = fault("privacy/teams.json")


def struct_types(value):
    if isinstance(value, msgspec.Struct):
        return {type(value)} | struct_types(msgspec.structs.astuple(value))
    items = value.values() if isinstance(value, dict) else value
    is_container = isinstance(value, dict | list | tuple)
    return set().union(*map(struct_types, items)) if is_container else set()


def declared_types(info, seen):
    if isinstance(info, msgspec.inspect.StructType) and info.cls not in seen:
        seen.add(info.cls)
        for field in info.fields:
            declared_types(field.type, seen)
    for part in ("item_type", "value_type"):
        declared_types(getattr(info, part), seen) if hasattr(info, part) else None
    for member in getattr(info, "types", ()):
        declared_types(member, seen)
    return seen


def with_new_field(value, grown):
    """The value, with every struct of one type replaced by one that has a field more."""
    if isinstance(value, msgspec.Struct):
        fields = with_new_field(msgspec.structs.asdict(value), grown)
        return (grown if type(value) is grown.__base__ else type(value))(**fields)
    if isinstance(value, dict):
        return {key: with_new_field(item, grown) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_new_field(item, grown) for item in value)
    return value


def test_a_new_field_of_any_struct_is_an_error_until_it_has_a_rule(tmp_path):
    cluster = read_cluster(whole_snapshot(tmp_path))
    structs = struct_types(cluster)
    declared = msgspec.inspect.multi_type_info([type(cluster), *STORED])
    assert structs == set().union(*(declared_types(each, set()) for each in declared))
    for struct in structs:
        frozen = struct.__struct_config__.frozen
        grown = msgspec.defstruct("Grown", [("new", str, "acme")], bases=(struct,), frozen=frozen)
        with pytest.raises((GhostgpuError, UnmarkedError), match=r"Grown\.new has no rule"):
            redact_clusters([with_new_field(cluster, grown)], Globs())
            pytest.fail(f"{struct} let a new field through")


def test_a_new_kind_is_an_error_until_it_is_declared():
    rows = [*read_snapshot(DEMO).rows, Row("Secret", "v1", "acme", b"{}")]
    with pytest.raises(GhostgpuError, match="Secret is not declared"):
        redact(Snapshot(Metadata(), rows))


def test_a_value_that_the_survey_missed_is_an_error_that_does_not_quote_it():
    survey = Survey(is_redacted=False)
    assert "acme" not in survey("value", "acme-seen")
    aliases = survey.frozen()
    survey("value", "acme-late")
    assert aliases("value", "acme-seen") == "value-0001"
    for kind, real in (("value", "acme-late"), ("node", "acme-seen")):
        with pytest.raises(GhostgpuError, match="missed by the survey") as caught:
            aliases(kind, real)
        assert "acme" not in str(caught.value)
    with pytest.raises(TypeError):
        aliases.table["value"]["acme-late"] = "acme-late"


def test_aliases_keep_equality_and_order_at_any_size():
    survey, reals = Survey(is_redacted=False), [f"rack-{n}" for n in range(12_000)]
    for real in reals:
        survey("value", real)
    aliases = survey.frozen()
    named = [aliases("value", real) for real in sorted(reals)]
    assert named == sorted(set(named))
    assert len(set(map(len, named))) == 1


def test_one_string_is_one_item_of_a_sequence():
    glob = "topology.kubernetes.io/*"
    snapshot = redact(read_snapshot(TEAMS), keep=glob)
    assert not PRIVATE.search(repr(list(snapshot.rows)))
    assert snapshot.metadata.keep == [glob]
    assert "acme" not in repr(diff(read_snapshot(TEAMS), read_snapshot(DEMO), keep=glob))
    fleet = load_fleet(read_snapshot(TEAMS), keep=glob)
    text = "".join(render(fleet, RenderOptions(targets="kwok", scale="200%")).chunks())
    assert (text.count("kind: Node"), "acme" in text) == (4, False)


@pytest.mark.parametrize("later", [[], ["--keep=acme.io/nodepool"], ["--keep=acme.io/rack"]])
def test_one_map_translates_every_later_reading(later, tmp_path):
    keep = ["--keep=acme.io/nodepool", "--keep=acme.io/rack"]
    run("redact", TEAMS, *keep, "-o", "k.zip", "--map", "k.json")
    tables = json.loads((tmp_path / "k.json").read_text()).values()
    real = {alias: name for table in tables for alias, name in table.items()}
    sources = json.loads(TEAMS.read_text())["items"]
    twins = rendered((tmp_path / "k.zip").read_bytes(), *later, kind="Node")
    for source, twin in zip(sources, twins, strict=True):
        labels = twin["metadata"]["labels"]
        del labels["ghostgpu.dev/pool"]
        translated = {real.get(key, key): real.get(value, value) for key, value in labels.items()}
        assert translated == source["metadata"]["labels"]


def test_a_part_of_a_redacted_file_keeps_its_aliases(tmp_path):
    items = [node(name, H100 | {"acme.io/a": name}) for name in "abc"]
    items += [resource_slice(n, [device("x", speed=ord(n))], "dra.net") for n in "abc"]
    whole = redact(read_snapshot(saved(tmp_path, items)))
    last = [row for row in whole.rows if b"node-0003" in row.object]
    again = redact(Snapshot(whole.metadata, last))
    assert [json.loads(row.object)["metadata"]["name"] for row in again.rows] == [
        "node-0003",
        "slice-0000001",
    ]
    assert b'"value-0003"' in next(again.rows).object
    assert b'{"int":3}' in next(again.rows).object


def test_a_file_that_only_claims_to_be_redacted_is_still_screened(tmp_path):
    labels = H100 | {"acme.io/phone": "value-15550100199", "a": "value-0002"}
    nic = resource_slice("acme", [device("x", serialNumber=987654)], "dra.net")
    rows = read_snapshot(saved(tmp_path, [*every_field(), node("acme", labels), nic])).rows
    write_snapshot(Snapshot(Metadata(redacted=True), rows), "forged.parquet")
    text = run("render", "forged.parquet").output
    assert not re.search("15550100199|987654", text)
    assert not PRIVATE.search(text)
    assert text.count('"value-0002"') + text.count(": value-0002\n") == 2


def test_a_machine_named_after_any_name_of_its_host_is_aliased():
    text = run("render", fault("privacy/machine-is-hostname.json")).output
    assert not PRIVATE.search(text)

    def machine(value, address="other"):
        host = node("n1.corp", H100 | {"nvidia.com/gpu.machine": value})
        host["status"]["addresses"] = [{"type": "InternalDNS", "address": address}]
        return rendered([host], kind="Node")[0]["metadata"]["labels"]["nvidia.com/gpu.machine"]

    assert machine("ACME_7", "acme-7.corp") == machine("VM-N1") == "value-0001"
    assert machine("DGX-N100") == "DGX-N100"
