"""From one real API server into another."""

import json
import os
import pty
import subprocess

import pytest
import yaml

from ghostgpu.replay.plane import free_port
from ghostgpu.snapshot import ClusterOptions, read_snapshot
from ghostgpu.snapshot.live import client
from support.builders import GHOSTGPU, PRIVATE, all_cases, case, failure, node, process, run
from support.control_plane import write_kubeconfig
from support.probes import devices, how_many_fit

FLEET = ("operator-default-h100x8", "mock-mixed-some-whole", "mock-dra-whole-gpus")


def load(plane, *names):
    items = [item for index, name in enumerate(names) for item in case(name, index)]
    for item in items:
        for field in ("resourceVersion", "uid", "ownerReferences"):
            item["metadata"].pop(field, None)
    plane.create(items)


def resources(plane):
    parts = ("capacity", "allocatable")
    return sorted(json.dumps([n["status"][part] for part in parts]) for n in plane.list("Node"))


def versions(plane):
    listed = plane.list("Node") + plane.list("ResourceSlice")
    return [item["metadata"]["resourceVersion"] for item in listed]


def test_a_captured_fleet_schedules_as_much_as_fits_and_the_source_is_only_read(source, bare):
    load(source, *FLEET)
    before, events_before = versions(source), len(source.audit_events())
    command = [
        *GHOSTGPU,
        "capture",
        f"--kubeconfig={source.kubeconfig_for('reader')}",
        "--context=test",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as capture:
        apply = [bare.paths["kubectl"], f"--kubeconfig={bare.kubeconfig}", "apply", "-f", "-"]
        subprocess.run([*apply, "--cache-dir=cache"], stdin=capture.stdout, check=True)
    assert capture.returncode == 0

    assert resources(bare) == resources(source)
    assert how_many_fit(bare, limits={"nvidia.com/gpu": 1}) == 12
    assert how_many_fit(bare, limits={"nvidia.com/mig-3g.40gb": 1}) == 4
    assert how_many_fit(bare, claim=devices("gpu.nvidia.com")) == 8
    assert versions(source) == before
    assert {event["verb"] for event in source.audit_events()[events_before:]} == {"get", "list"}


def test_capture_is_snapshot_then_render_and_leaves_no_file(source, tmp_path):
    load(source, *FLEET)
    captured = run("capture", "--kubeconfig", source.kubeconfig)
    assert not list(tmp_path.iterdir())
    [line] = run("snapshot", "--kubeconfig", source.kubeconfig).stderr.splitlines()
    assert line.startswith(
        "Wrote 3 Nodes, 1 ResourceSlices and 0 DeviceClasses to snapshot.parquet"
    )
    assert captured.output == run("render", "snapshot.parquet").output
    assert not PRIVATE.search(captured.output)
    dumped = source.kubectl("get", "nodes,resourceslices", "-o", "yaml")
    assert run("render", "-", input=dumped).stdout == captured.stdout


def test_a_snapshot_holds_what_was_served_across_pages(source, monkeypatch):
    source.create(node(f"n{index}") for index in range(7))
    monkeypatch.setattr(client, "PAGE_SIZE", 3)
    log = run("snapshot", "-v", "--kubeconfig", source.kubeconfig).stderr
    assert log.count("GET /api/v1/nodes?limit=3 200") == 3
    assert "secret-token" not in log
    snapshot = read_snapshot("snapshot.parquet")
    served = json.loads(source.kubectl("get", "nodes", "-o", "json"))["items"]
    assert [json.loads(row.object) for row in snapshot.rows] == served
    assert snapshot.metadata.server_version.startswith("v1.34")


def test_a_selector_takes_nodes_with_only_their_slices(source):
    load(source, "mock-dra-whole-gpus", "dra-example-driver")
    result = run("snapshot", "--kubeconfig", source.kubeconfig, "-l", "acme.io/team")
    assert "Wrote 1 Nodes, 1 ResourceSlices" in result.stderr
    assert "400" in failure("snapshot", "--kubeconfig", source.kubeconfig, "-l", "a b c")


@pytest.mark.parametrize(("served", "slices"), [("v1beta1", 1), (None, 0)])
def test_an_older_dra_version_or_none_is_normal(served, slices, start_plane):
    config = "resource.k8s.io/v1=false" + (f",resource.k8s.io/{served}=true" if served else "")
    plane = start_plane(
        f"dra-{served}", scheduler=False, flags=[f"--runtime-config={config}"], clear=False
    )
    host, piece = case("dra-v1beta1-amd-mi300x-dpx")
    plane.create([node(host["metadata"]["name"])])
    if served:
        piece["metadata"] = {"name": "amd"}
        plane.call("POST", f"/apis/resource.k8s.io/{served}/resourceslices", piece)
    [line] = run("snapshot", "--kubeconfig", plane.kubeconfig).stderr.splitlines()
    plane.stop()
    assert f"1 Nodes, {slices} ResourceSlices" in line


def test_every_case_is_accepted_whole_by_a_1_34_server(twin, tmp_path):
    items = all_cases()
    twin.apply(run("render", "-", "--kube-version=1.34", input=items).stdout)
    run("snapshot", "--kubeconfig", twin.kubeconfig)
    assert "No difference" in run("diff", "-", "snapshot.parquet", input=items).stdout


def test_the_transport_refuses_every_method_but_get(source):
    cluster = client.ReadOnlyCluster(ClusterOptions(kubeconfig=str(source.kubeconfig)))
    assert {name for name in dir(cluster) if name[0] != "_"} == {"description", "get", "pages"}
    for method in ("POST", "PUT", "PATCH", "DELETE", "HEAD", "get"):
        with pytest.raises(PermissionError):
            cluster._transport.request(method, f"{source.url}/api/v1/nodes")


def test_piping_the_current_context_is_warned_of(source, tmp_path):
    load(source, FLEET[0])
    env = {"KUBECONFIG": str(source.kubeconfig)}
    assert "same cluster" in process("capture", env=env).stderr
    assert "same cluster" not in process("capture", "--context=test", env=env).stderr
    with (tmp_path / "twin.yaml").open("w") as file:
        assert "same cluster" not in process("capture", env=env, stdout=file).stderr


def test_progress_shows_on_a_terminal(source):
    load(source, FLEET[0])
    reader, terminal = pty.openpty()
    process("snapshot", "--kubeconfig", source.kubeconfig, stderr=terminal)
    shown = os.read(reader, 10_000)
    os.close(reader)
    os.close(terminal)
    assert b"Reading nodes: 1" in shown


def test_the_printed_role_is_enough_and_no_more(source):
    load(source, *FLEET)
    flags = ["--kubeconfig", source.kubeconfig, "--as=operator"]
    assert "`ghostgpu rbac`" in failure("snapshot", *flags)

    def grant(role, user):
        source.apply(role)
        name = yaml.safe_load(role)["metadata"]["name"]
        source.kubectl(
            "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={user}"
        )
        source.kubectl("auth", "can-i", "list", "nodes", f"--as={user}")

    grant(run("rbac").stdout, "operator")
    assert "warning" not in run("snapshot", *flags).stderr
    assert "`ghostgpu rbac --usage`" in failure("snapshot", *flags, "--usage")
    grant(run("rbac", "--usage").stdout, "operator")
    assert "warning" not in run("snapshot", *flags, "--usage").stderr

    source.kubectl(
        "create", "clusterrolebinding", "b", "--clusterrole=ghostgpu-snapshot", "--user=b"
    )
    for user, has_pods in (("operator", True), ("b", False)):
        said = run("snapshot", *flags, f"--as={user}", "--workloads").stderr
        assert "`ghostgpu rbac --workloads`" in said
        assert (" pods " in said, "with 0 Pods" in said) == (not has_pods, has_pods)
    grant(run("rbac", "--workloads").stdout, "operator")
    assert "warning" not in run("snapshot", *flags, "--workloads").stderr

    nodes_only = yaml.safe_load(run("rbac").stdout)
    grant(
        json.dumps(nodes_only | {"metadata": {"name": "few"}, "rules": nodes_only["rules"][:1]}),
        "few",
    )
    for command in (["snapshot", *flags, "--as=few"], ["render", "snapshot.parquet"]):
        assert "not allowed to list deviceclasses or resourceslices" in run(*command).stderr


def test_the_four_commonest_mistakes_get_one_clear_message(source, tmp_path):
    source.create([node(labels={}, resources={})])
    closed = write_kubeconfig(
        tmp_path / "closed", {"server": f"https://127.0.0.1:{free_port()}"}, {}
    )
    assert "no GPU nodes" in failure("capture", "--kubeconfig", source.kubeconfig)
    assert "nothing.parquet: No such file" in failure("render", "nothing.parquet")
    assert 'no context "x"' in failure("snapshot", "--kubeconfig", source.kubeconfig, "--context=x")
    assert "Connection refused" in failure("snapshot", "--kubeconfig", closed)
    assert list(tmp_path.iterdir()) == [closed]
