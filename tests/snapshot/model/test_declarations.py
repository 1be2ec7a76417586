"""One declaration is all that a kind needs."""

import json
import runpy

import pytest

from ghostgpu.replay import up
from ghostgpu.snapshot import read_snapshot
from ghostgpu.snapshot.model import marks, registry
from ghostgpu.transform.privacy.marked import RULES
from support.builders import PRIVATE, documents, node, run, saved
from support.control_plane import wait_for
from support.scenario import pod, thing

HEAD = """
from typing import Annotated

from ghostgpu.snapshot.model.marks import KEPT, Count, NodeName, name_of
from ghostgpu.snapshot.model.objects import Object
from ghostgpu.snapshot.model.registry import Load, kind
from ghostgpu.snapshot.structs import Fields
"""
BOOKING = """
class Spec(Fields):
    node: NodeName = ""
    owner: Annotated[str, name_of("owner")] = ""
    hours: Count = 0


@kind("bookings.test/v1", "bookings", alias="booking", is_namespaced=True, load=Load.BEFORE_PODS)
class Booking(Object):
    spec: Spec | None = None
    status: Spec | None = None
"""
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture
def declare(tmp_path):
    tables = (registry.KINDS, registry.STORED, registry.FAMILIES, registry._NAMESAKES)
    before = [table.copy() for table in tables[:3]] + [{k: [*v] for k, v in tables[3].items()}]

    def run_file(text):
        (tmp_path / "declared.py").write_text(HEAD + text)
        runpy.run_path(tmp_path / "declared.py")

    yield run_file
    for table, content in zip(tables, before, strict=True):
        table.clear()
        table.update(content)


def test_a_made_up_kind_is_captured_redacted_counted_and_loaded(source, declare, binaries):
    declare(BOOKING)
    assert "- bookings.test\n" in run("rbac", "--workloads").stdout
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    spec = {"group": "bookings.test", "scope": "Namespaced", "versions": [version]}
    spec["names"] = {"kind": "Booking", "plural": "bookings"}
    source.call("POST", DEFINITIONS, {"metadata": {"name": "bookings.bookings.test"}, "spec": spec})
    wait_for(lambda: source.send("GET", "/apis/bookings.test/v1/bookings").status == 200, "it")
    body = {"node": "acme-1", "owner": "acme-sam", "hours": 3, "token": "secret"}
    booking = thing("bookings.test/v1", "Booking", "acme-b", "default", spec=body, status=body)
    source.create([node("acme-1"), booking, pod("a", namespace="default")])

    run("snapshot", "--kubeconfig", source.kubeconfig, "--workloads", "-o", "raw")
    source.call("DELETE", f"{DEFINITIONS}/bookings.bookings.test")
    [row] = [row for row in read_snapshot("raw").rows if row.kind == "Booking"]
    assert (b"acme-sam" in row.object, b"secret" in row.object) == (True, False)
    review = run("redact", "raw", "--review", "-o", "case.zip")
    assert not PRIVATE.search(review.output)
    assert {"booking-0001", "owner-0001"} <= set(review.stdout.split())
    assert "1 booking name(s)" in review.stderr
    assert "1 Booking" in review.stderr

    safe = {"node": "h100-80gb-hbm3-8gpu-0", "owner": "owner-0001", "hours": 3}
    [rendered] = documents(run("render", "case.zip", "--workloads").stdout, "Booking")
    assert rendered["spec"] == safe
    with up("case.zip", binaries=binaries) as twin:
        [loaded] = twin.plane.call("GET", "/apis/bookings.test/v1/bookings")["items"]
    assert (loaded["spec"], loaded["status"]) == (safe, safe)


@pytest.mark.parametrize(
    "field",
    ["str = ''", "int = 0", "dict[str, str] = {}", "list[str] = []", "Annotated[str, KEPT] = ''"],
)
def test_a_field_with_no_mark_fails_at_import(field, declare):
    with pytest.raises(marks.UnmarkedError, match=r"Spec\.hours has no rule"):
        declare(BOOKING.replace("Count = 0", field))


def test_two_projects_may_have_a_kind_of_one_name(declare, tmp_path):
    declare(BOOKING)
    declare(
        BOOKING.replace("bookings.test", "other.test").replace('alias="booking"', 'alias="slot"')
    )
    groups = ("bookings.test", "other.test", "unknown.test")
    items = [thing(f"{group}/v1", "Booking", "acme", "default") for group in groups]
    dump = saved(tmp_path, [node(), pod("a"), *items])
    run("snapshot", "--from", dump, "--workloads", "--redact")
    rows = [row for row in read_snapshot("snapshot.parquet").rows if row.kind == "Booking"]
    assert [(row.api_version, json.loads(row.object)["metadata"]["name"]) for row in rows] == [
        ("bookings.test/v1", "booking-0001"),
        ("other.test/v1", "slot-0001"),
    ]


def test_redaction_has_a_rule_for_every_mark():
    used = {mark.rule for stored in registry.STORED for mark in marks.marks_in(stored)}
    assert used - RULES.keys() == {"kept", "own"}
