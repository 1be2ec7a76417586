"""Nothing private gets out of a case, and its selectors keep their meaning."""

import copy
import json

import pytest

from ghostgpu.snapshot import read_snapshot
from ghostgpu.snapshot.model.registry import STORED
from ghostgpu.transform import redact
from support import scenario
from support.builders import (
    H100,
    PRIVATE,
    device,
    device_class,
    failure,
    node,
    resource_slice,
    run,
    saved,
)
from support.planting import (
    MARKERS,
    ailing_node,
    every_explaining_field,
    every_workload_field,
    pasted_row,
    plant,
    positions,
)
from support.scenario import NVIDIA, SITE, claiming, judged, pod, request


def redacted(items, folder, kind, keep=()):
    snapshot = redact(read_snapshot(saved(folder, items), workloads=True), keep=keep)
    return [json.loads(row.object) for row in snapshot.rows if row.kind == kind]


@pytest.mark.parametrize("marker", [*MARKERS, lambda _: "Zqxj"])
@pytest.mark.parametrize("objects", [every_workload_field, every_explaining_field])
def test_a_marker_in_any_one_position_does_not_survive(objects, marker, tmp_path):
    original = objects()
    places = [place for place in positions(original) if place[0][1] != "kind"]
    assert len(places) > 500
    for path, is_key in places:
        items = copy.deepcopy(original[path[0] : path[0] + 1])
        plant(items, (0, *path[1:]), is_key, marker)
        file = saved(tmp_path, [*items, node(), pod("other")])
        snapshot = redact(read_snapshot(file, workloads=True))
        assert "zqxj" not in repr([list(snapshot.rows), snapshot.metadata]).lower(), path


def test_a_stored_case_is_screened_in_every_position_too(tmp_path):
    whole = redact(
        read_snapshot(
            saved(tmp_path, [ailing_node(), *every_workload_field(), *every_explaining_field()]),
            pasted_row(tmp_path),
            workloads=True,
        )
    )
    host, *rows = whole.rows
    assert {row.kind for row in rows} == {kind.name for kind in STORED.values()} - {"DeviceUsage"}
    for row in rows:
        for path, is_key in positions([json.loads(row.object)]):
            [item] = items = [json.loads(row.object)]
            plant(items, path, is_key, lambda old: f"{old}zqxj")
            whole.rows = [host, row._replace(object=json.dumps(item).encode())]
            assert "zqxj" not in repr(list(redact(whole).rows)), path


def test_no_raw_file_holds_what_a_pod_runs(tmp_path):
    dump = saved(tmp_path, [node(), *every_workload_field(), *every_explaining_field()])
    assert dump.read_text().count("secret") > 10
    run("snapshot", "--from", dump, "--workloads", "-o", "case")
    assert "secret" not in repr(list(read_snapshot("case").rows)).lower()
    assert "acme-waiting" in repr(list(read_snapshot("case").rows))
    for source in (dump, "case"):
        run("snapshot", "--from", source, "--usage", "-o", "usage")
        assert "acme" not in repr(list(read_snapshot("usage").rows))


def test_a_case_has_the_rows_and_aliases_that_a_reader_of_fleets_expects(tmp_path):
    dump = saved(
        tmp_path, [*scenario.fleet(), *every_workload_field(), pod("a", nodeName="acme-a1")]
    )
    files = {}
    for depth in ("usage", "workloads"):
        run("snapshot", "--from", dump, f"--{depth}", "--redact", "-o", depth)
        files[depth] = read_snapshot(depth)
    kinds = {row.kind for row in files["usage"].rows}
    assert kinds >= {"Node", "NodeUsage"}
    assert [row for row in files["workloads"].rows if row.kind in kinds] == list(
        files["usage"].rows
    )
    assert files["workloads"].metadata.usage
    run("redact", "workloads", "-o", "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "workloads").read_bytes()


@pytest.mark.parametrize(
    ("message", "reasons"),
    [
        (
            "0/9 nodes are available: 1 Insufficient acme.io/x, 2 node(s) had untolerated taint "
            "{acme.io/t: acme}, 3 acme said no, 3 acme, again. preemption: 0/9 nodes are acme.",
            {
                "Insufficient redacted.example/resource-0001": 1,
                "node(s) had untolerated taint {redacted.example/key-0001: value-0001}": 2,
                "other": 6,
            },
        ),
        (
            "0/3 nodes are available: 3 node(s) had taint {nvidia.com/gpu: }, that the pod didn't "
            "tolerate.",
            {"node(s) had taint {nvidia.com/gpu: }, that the pod didn't tolerate": 3},
        ),
        (
            '0/4 nodes are available: persistentvolumeclaim "acme" not found. preemption: x..',
            {'persistentvolumeclaim "pvc-0001" not found': 4},
        ),
        ("acme's queue is full", {"other": 0}),
    ],
)
def test_the_schedulers_message_is_kept_as_counts_of_known_phrases(message, reasons, tmp_path):
    [kept] = redacted([node(), judged(pod("a"), message)], tmp_path, "Pod")
    assert (kept["reasons"], "message" in kept) == (reasons, False)


ALIASED = "device.attributes['domain-0001.redacted.example']"
NICS = [device(f"n{n}", fabric=f"acme-{n}", speed=100 * n) for n in (1, 2, 3)]
CARD = device("gpu-0", uuid="GPU-deadbeef", productName="NVIDIA Z9", index=3)
DEVICES = [node(), resource_slice("n1", NICS, "nic.acme.io"), resource_slice("n1", [CARD])]


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("device.driver in ['nic.acme.io']", "device.driver in ['domain-0001.redacted.example']"),
        (f"{SITE}.fabric != 'acme-2'", f"{ALIASED}.attribute_0001 != 'value-0003'"),
        (f"'acme-2' == {SITE}['fabric']", f"'value-0003' == {ALIASED}['attribute_0001']"),
        (f"{SITE}.fabric == 'gpu'", f"{ALIASED}.attribute_0001 == 'value-0005'"),
        (f"{SITE}.speed > 150", f"{ALIASED}.attribute_0002 in [2, 3]"),
        (f"{SITE}.speed in [300, 1]", f"{ALIASED}.attribute_0002 in [3, 0]"),
        (
            f"has({SITE}.speed) || 'fabric' in {SITE}",
            f"has({ALIASED}.attribute_0002) || 'attribute_0001' in {ALIASED}",
        ),
        (f"cel.bind(acme, {SITE}, acme.speed == 100)", f"( {ALIASED}.attribute_0002 == 1)"),
        (f"{NVIDIA}.uuid == 'GPU-deadbeef'", f"{NVIDIA}.uuid == 'value-0001'"),
        (f"{NVIDIA}.productName == 'Acme Z9'", f"{NVIDIA}.productName == 'value-0005'"),
        (f"{NVIDIA}.productName == 'NVIDIA Z9' && {NVIDIA}.index % 2 < 1", True),
        (f"{NVIDIA}.productName.lowerAscii().matches('a100')", True),
        (f"{NVIDIA}.productName.matches('Acme')", None),
        (f"{SITE}.fabric.startsWith('gpu')", None),
        (f"{SITE}.speed + 1 == 101", None),
        (f"{SITE}.speed == 99 + 1", None),
        (f"1 + 99 == {SITE}.speed", None),
        (f"{SITE}.fabric == 'acme' + '-1'", None),
        (f"'acme-1' == {SITE}.fabric.lowerAscii()", None),
        (f"-{SITE}.speed == 100", None),
        (f"{SITE}.exists(k, k == 'gpu')", None),
    ],
)
def test_a_selector_is_aliased_only_where_that_keeps_its_answer(given, safe, tmp_path):
    [claim] = redacted([*DEVICES, *claiming("a", request("c", given))], tmp_path, "ResourceClaim")
    selectors = claim["requests"][0]["exactly"].get("selectors", [])
    expected = [given if safe is True else safe] if safe else []
    assert [each["cel"]["expression"] for each in selectors] == expected
    assert ("withheld" in claim) == (safe is None)


def test_the_keep_that_is_named_lets_a_withheld_claim_through(tmp_path):
    unsafe = f"{NVIDIA}.uuid.startsWith('GPU-dead')"
    items = [*DEVICES, device_class("acme", unsafe)]
    items += [*claiming("a", request("c", unsafe)), *claiming("b", request("acme"))]
    run("snapshot", "--from", saved(tmp_path, items), "--workloads")
    said = run("redact", "snapshot.parquet", "-o", "x").stderr
    assert "claim-0001, claim-0002 cannot be aliased" in said
    assert "no verdict for pod-0001, pod-0002" in said
    assert "left out (class-0001.redacted.example)" in said
    said = run("redact", "snapshot.parquet", "-o", "x", "--keep=gpu.nvidia.com/uuid").stderr
    assert "[claim-withheld]" not in said
    assert "[class-dropped]" not in said


def test_a_workload_is_added_with_the_fleets_aliases_and_the_map_covers_all(tmp_path):
    fleet = [node("acme-1", H100 | {"acme.io/team": "acme-m"}), node("acme-cpu", {}, {})]
    selector = {"acme.io/team": "acme-m", "acme.io/a": "acme-a", "kubernetes.io/hostname": "acme-1"}
    file, work = saved(tmp_path, fleet), saved(tmp_path, [pod("a", nodeSelector=selector)], "work")
    run("redact", file, "-f", work, "-o", "case.zip", "--map", "names.json")
    text = run("render", "case.zip", "--workloads").stdout
    assert not PRIVATE.search(text)
    assert text.count("redacted.example/key-0001: value-0001") == 3
    back = run("translate", "--map", "names.json", input=text).stdout
    assert not any(word in back for word in ("redacted", "-0001", "8gpu-0", "cpu-0"))
    for line in ("acme.io/a: acme-a", "name: acme-cpu", "namespace: acme-ml", "hostname: acme-1"):
        assert f"{line}\n" in back


def test_translate_replaces_whole_names_only(tmp_path):
    names = {"node": {"node-0001": "a"}, "twin-node": {"x-8gpu-1": "b", "x-8gpu-v2-1": "c"}}
    (tmp_path / "names.json").write_text(json.dumps(names))
    text = "node-0001, node-00012 `x-8gpu-1`. x-8gpu-12 x-8gpu-v2-1 y-x-8gpu-1 \u00e9\r\n"
    for encoding in ("utf-8", "utf-16"):
        said = run("translate", "--map", "names.json", input=text.encode(encoding)).stdout_bytes
        assert said.decode() == "a, node-00012 `b`. x-8gpu-12 c y-x-8gpu-1 \u00e9\r\n"
    assert "not a map" in failure("translate", "--map", saved(tmp_path, [node()]), input="")
    assert "--redact" in failure("snapshot", "--from=dump.json", "--map=m", code=2)


def test_translate_reads_an_alias_in_any_case(tmp_path):
    uuid = "GPU-00000000-0000-0000-0000-000000000001"
    names = {"node": {"node-0001": "Ab"}, "twin-node": {"x-8gpu-1": "c"}, "gpu-uuid": {uuid: "d"}}
    (tmp_path / "names.json").write_text(json.dumps(names))
    text = f"Node-0001 is full. X-8GPU-1 has {uuid}. Node-0002 is not known."
    said = run("translate", "--map", "names.json", input=text).stdout
    assert said == "Ab is full. c has d. Node-0002 is not known."


def test_a_pods_times_become_an_order(tmp_path):
    pods = [pod(name, nodeName="n1") for name in "ab"]
    for each, day in zip(pods, ("07", "05"), strict=True):
        each["metadata"]["creationTimestamp"] = f"2026-01-{day}T09:00:00Z"
        each["status"] = {"startTime": f"2026-02-{day}T09:00:00Z"}
    safe = redacted([node(), *pods], tmp_path, "Pod")
    assert [(each["created"], each["started"]) for each in safe] == [(2, 2), (1, 1)]


def test_a_comment_in_a_selector_is_dropped_and_withholds_nothing(tmp_path):
    test = f"{NVIDIA}.type == 'gpu' "
    items = [*DEVICES, *claiming("a", request("c", f"// acme's\n{test}// acme"))]
    [claim] = redacted(items, tmp_path, "ResourceClaim")
    assert claim["requests"][0]["exactly"]["selectors"] == [{"cel": {"expression": f"\n{test}"}}]


def test_the_account_names_the_server_models_that_are_kept():
    items = [node(labels=H100 | {"nvidia.com/gpu.machine": "Site-Server"})]
    assert "server models: Site-Server" in run("redact", "-", "-o", "x", input=items).stderr
