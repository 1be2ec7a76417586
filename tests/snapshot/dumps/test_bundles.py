"""Folders, tars and zips, such as a support bundle, a must-gather or `cluster-info dump`."""

import gzip
import io
import json
import os
import tarfile
import zipfile

import pytest
import yaml

from ghostgpu.snapshot import GhostgpuError, limits, read_snapshot
from support.builders import PRIVATE, case, dump, failure, node, run, saved
from support.probes import pod

ITEMS = [*case("mock-dra-whole-gpus"), node("acme-2")]
NODES = [item for item in ITEMS if item["kind"] == "Node"]
EVENT = {"apiVersion": "v1", "involvedObject": {"kind": "Node", "name": "a"}, "kind": "Event"}
FILES = {
    "must-gather/core/nodes/a.yaml": yaml.safe_dump(NODES[0]),
    "cluster-resources/nodes.json": json.dumps(
        {"kind": "NodeList", "apiVersion": "v1", "items": NODES}
    ),
    "dra/slices.json.gz": gzip.compress(dump([i for i in ITEMS if i not in NODES]).encode()),
    "describe.txt": "Name: acme-2\nRoles: <none>\nCapacity:\n  cpu: 1\n",
    "longhorn/nodes.yaml": yaml.safe_dump(node("acme-3") | {"apiVersion": "longhorn.io/v1beta2"}),
    "events.json": json.dumps([EVENT, EVENT])[:-9],
    "pods.json": dump([pod("acme")])[:-9],
    "secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: acme}\n",
    "values.yaml": "cpu: 4\n",
    "kubelet.log": json.dumps(node("acme-4")),
    "notes.txt": "acme: [\n",
    "picture.png": bytes(range(128, 256)),
    "empty": "",
    "._nodes.json": b"\0\5",
}


def bundled(form, files, folder):
    path = folder / "bundle"
    content = {n: data.encode() if isinstance(data, str) else data for n, data in files.items()}
    if form == "folder":
        for name, data in content.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    elif form == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in content.items():
                archive.writestr(name, data)
    else:
        with tarfile.open(path, f"w:{form.partition('.')[2]}") as archive:
            for name, data in content.items():
                member = tarfile.TarInfo(f"./{name}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture(params=["folder", "zip", "tar", "tar.gz", "tar.xz", "tar.bz2"])
def bundle(request, tmp_path):
    return lambda files: bundled(request.param, files, tmp_path)


def test_a_bundle_gives_its_objects_and_one_note(bundle):
    result = run("render", bundle(FILES), "--all-nodes", "--strict")
    assert result.stdout == run("render", "-", input=ITEMS).stdout
    assert result.stderr.count("[kinds-ignored]: 10 ") == 1
    assert not PRIVATE.search(result.output)


def test_a_broken_file_of_ours_is_named_with_its_cause(bundle):
    path = bundle(FILES)
    assert "pods.json: it is truncated" in failure("snapshot", "--from", path, "--usage")


def test_a_bundle_with_nothing_of_ours_says_so(bundle):
    assert "none of its 2 files" in failure("render", bundle({"a": "b", "c.log": "d"}))


def test_the_limits_hold(bundle, monkeypatch):
    path = bundle(FILES)
    monkeypatch.setattr(limits, "TOTAL_BYTES", 5000)
    assert "decompresses to more than" in failure("render", path)
    monkeypatch.undo()
    monkeypatch.setattr(limits, "ARCHIVE_FILES", 5)
    assert "more than 5 files" in failure("render", path)


@pytest.mark.parametrize("form", ["tar", "tar.gz", "tar.xz", "tar.bz2"])
def test_a_cut_or_damaged_tar_is_refused(form, tmp_path):
    data = bundled(
        form, {"a.json": dump(NODES), "b.log": os.urandom(99_999)}, tmp_path
    ).read_bytes()
    assert "truncated or damaged" in failure("render", "-", input=data[:60_000])
    if form != "tar":
        assert "cannot read" in failure("render", "-", input=data[:9000] + b"\0" * 99 + data[9099:])


def test_no_link_is_followed_and_no_pipe_is_opened(tmp_path):
    folder = bundled("folder", {"nodes.json": dump(NODES)}, tmp_path)
    (folder / "link.json").symlink_to(saved(tmp_path, [node("elsewhere")]))
    (folder / "loop").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    with tarfile.open("linked.tar", "w") as archive:
        archive.add(folder, "a")
    for path in (folder, "linked.tar"):
        result = run("render", path, "--all-nodes")
        assert result.stdout.count("kind: Node") == len(NODES)
        assert "[kinds-ignored]: 3 " in result.stderr


def test_a_file_within_the_input_is_not_overwritten(tmp_path):
    folder = bundled("folder", {"nodes.json": dump(NODES)}, tmp_path)
    assert "would be lost" in failure(
        "snapshot", "--from", folder, "-o", folder / "nodes.json", code=2
    )


def test_a_real_cluster_info_dump_is_read_in_both_forms(source, tmp_path):
    source.create([node("a"), node("b"), pod("p", {"nvidia.com/gpu": "2"}, nodeName="a")])
    source.kubectl("cluster-info", "dump", "-A", f"--output-directory={tmp_path / 'dump'}")
    (tmp_path / "dump.txt").write_text(source.kubectl("cluster-info", "dump", "-A"))
    for name in ("dump", "dump.txt"):
        run("snapshot", "--from", name, "--usage")
        free = run("query", "snapshot.parquet", "select sum(free) from units", "--format=csv")
        assert free.stdout.split()[1] == "14"


def test_a_paste_is_read_in_a_bundle_too(bundle):
    paste = f"Hello.\n$ kubectl get no\nNAME  STATUS\n```\n{dump(ITEMS)}\n```\n"
    path = bundle({"a.txt": "b", "gpu.log.example.com.txt": paste})
    assert run("render", path).stdout == run("render", "-", input=ITEMS).stdout


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_no_damaged_header_ends_in_a_traceback(form, tmp_path):
    data = bundled(form, {"a.json": dump([node()])}, tmp_path).read_bytes()
    outcomes = set()
    for place in [*range(160), *range(len(data) - 80, len(data))]:
        for byte in (b"\x20", b"\xff"):
            (tmp_path / "bundle").write_bytes(data[:place] + byte + data[place + 1 :])
            try:
                outcomes.add(len(list(read_snapshot("bundle").rows)))
            except GhostgpuError:
                outcomes.add("refused")
    assert outcomes == {1, "refused"}
