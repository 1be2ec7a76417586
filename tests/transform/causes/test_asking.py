"""The ways to ask `why`, and the forms of its answer."""

import json
import re

import pytest
from kubernetes import client

from ghostgpu import transform
from ghostgpu.replay import replay
from ghostgpu.snapshot import GhostgpuError, read_snapshot
from support.builders import H100, PRIVATE, ROOT, failure, node, run, saved
from support.incidents import (
    CRASHING,
    cluster,
    codes,
    controller,
    owned,
    running,
    system_pod,
    waiting,
    why,
)
from support.scenario import GPU, pod

HELD = cluster(
    owned(running("big", "acme-gpu", 8, namespace="acme-vision"), "Job", "acme-pretrain"),
    owned(waiting("a"), "Job", "acme-eval"),
    waiting("b", 9, namespace="acme-lab"),
)


def test_the_report_leads_with_the_cause_and_gives_the_next_step():
    dark = [node(f"acme-{n}", H100, {}) for n in range(3)]
    stack = [system_pod(f"acme-{n}", "nvidia-driver-ctr", CRASHING) for n in range(3)]
    pods = [owned(waiting(name), "Job", "acme-eval") for name in "ab"]
    said = run("why", "-", "--private", input=cluster(*dark, *stack, *pods)).stdout
    assert " ".join(said.split()).startswith(
        "1 workload is stuck. acme-ml/Job acme-eval: 2 pods Pending for 3 h "
        "Cause The GPU driver is in CrashLoopBackOff "
        "(37 restarts, exit 1) on 3 nodes (acme-0, acme-1, acme-2), so 24 "
    )
    assert "kubectl logs -n kube-system acme-nvidia-driver-ctr-acme-0 -c nvidia-driver-ctr" in said
    assert "24 cards are offline" in said


def test_holders_are_named_by_workload_and_namespace():
    assert "acme-vision/Job acme-pretrain (8)" in why(HELD)["stuck"][1]["causes"][0]["summary"]


def test_three_thousand_stuck_pods_make_one_screen():
    pods = [
        owned(waiting(f"{n}", 1 + n % 12, namespace=f"acme-{n % 40}"), "Job", f"acme-{n % 600}")
        for n in range(3000)
    ]
    said = run("why", "-", input=cluster(running("big", "acme-gpu", 8), *pods)).stdout
    assert len(said.splitlines()) <= 60
    assert "600 workloads are stuck" in said


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["-n", "acme-lab"], {"acme-b"}),
        (["--only", "jobs.batch/acme-eval"], {"acme-eval"}),
        (["--only", "po/acme-a", "--only", "Pod/acme-b"], {"acme-eval", "acme-b"}),
        (["-n", "acme-lab", "--only", "job/acme-eval"], set()),
    ],
)
def test_the_answer_is_narrowed_by_real_names(flags, names):
    assert codes(why(HELD, *flags)).keys() == names
    aliased = run("why", "-", "--format=json", *flags, input=HELD)
    assert len(json.loads(aliased.stdout)["stuck"]) == len(names)
    assert ("[narrowed]" in aliased.stderr) == (len(names) < 2)


@pytest.mark.parametrize(
    ("flags", "headline"),
    [
        (["-n", "acme-vision"], "Nothing that was named is stuck."),
        (["--only", "job/acme-pretrain"], "Nothing that was named is stuck."),
        (["-n", "acme-visoin"], "Undecided"),
        (["--only", "job/acme-evla"], "Undecided"),
        (["--only", "deploy/acme-eval"], "Undecided"),
        (["-n", "acme-lab", "--only", "job/acme-eval"], "Undecided"),
    ],
)
def test_a_misspelt_name_is_not_called_healthy(flags, headline):
    said = run("why", "-", "--format=markdown", *flags, input=HELD)
    assert headline.rstrip(".") in said.stdout
    assert ("[name-unmatched]" in said.stderr) == (headline == "Undecided")
    assert not PRIVATE.search(said.output)


def test_one_misspelt_name_among_several_is_told():
    said = run("why", "-", "--only=job/acme-eval", "--only=job/acme-evla", input=HELD)
    assert "1 workload is stuck" in said.stdout
    assert "[name-unmatched]" in said.stderr


def test_only_needs_a_kind():
    assert "KIND/NAME" in failure("why", "-", "--only", "acme-eval", input=HELD, code=2)


def test_a_workload_is_checked_before_it_is_submitted(tmp_path):
    def asked(count):
        job = controller("Job", "acme-new", pod("x", {GPU: 4}), parallelism=count)
        return codes(why(cluster(waiting("other", 9)), "-f", saved(tmp_path, [job])))

    assert asked(2) == {}
    assert asked(3) == {"acme-new": ["too-large"]}


@pytest.mark.parametrize("pods", [1, 4, 7])
def test_each_asked_pod_counts_once(pods, tmp_path):
    job = controller("Job", "acme-new", pod("x", {GPU: 8}), parallelism=pods)
    [entry] = why(cluster(running("big", "acme-gpu", 8)), "-f", saved(tmp_path, [job]))["stuck"]
    assert entry["counts"] == {"asked": pods}
    assert [fix["changes"] for fix in entry["fixes"]] == [["--add", f"acme-gpu={pods}"]]


def test_redact_prints_the_issue_comment_and_how_to_reproduce_it(tmp_path):
    run("snapshot", "--from", saved(tmp_path, HELD), "--workloads", "-o", "raw")
    said = run("redact", "raw", "-o", "case.zip").stdout
    comment = run("why", "case.zip", "--format=markdown").stdout
    assert "**Cause** (`cards-held`, observed)" in comment
    assert comment.split("Aliases")[0] in said
    assert "ghostgpu why case.zip" in said
    assert not PRIVATE.search(said)


def test_redact_takes_a_dumps_pods_only_when_asked():
    said = run("redact", "-", "-o", "fleet.zip", input=HELD)
    assert "--workloads" in said.stderr
    assert "Pod" not in {row.kind for row in read_snapshot("fleet.zip").rows}
    said = run("redact", "-", "--workloads", "-o", "case.zip", input=HELD)
    assert "`cards-held`" in said.stdout
    assert not PRIVATE.search(said.output)


def test_another_command_sends_a_paste_of_events_to_why():
    paste = ROOT / "tests" / "stuck" / "taint-not-tolerated" / "paste.txt"
    assert "`ghostgpu why` reads" in failure("redact", paste, "-o", "case.zip")


def test_a_comment_shows_our_commands_as_code():
    said = run("why", "-", "--format=markdown", input="a  x  0/1  Pending  0  3h\n").stdout
    assert " `ghostgpu why` on the cluster" in said


@pytest.mark.parametrize("form", ["table", "markdown", "html"])
def test_names_stay_text(form):
    name = "<img src=x>\x1b[2J[a](b)"
    items = cluster(owned(running("big", "acme-gpu", 8), "Job", name), waiting(name))
    said = run("why", "-", "--private", f"--format={form}", input=items).stdout
    assert "img src" in said
    assert "\x1b" not in said
    assert form == "table" or not re.search(r"(?<!\\)<img", said)


def test_the_page_draws_each_card_by_its_holder_and_counts_those_offline(tmp_path):
    items = cluster(node("acme-gpu"), node("acme-2", H100, {}), running("a", "acme-gpu", 3))
    run("snapshot", "--from", saved(tmp_path, items), "--workloads", "-o", "raw")
    for command in ("why", "inspect"):
        page = run(command, "raw", "--private", "--format=html").stdout
        assert page.count('title="acme-ml/Pod acme-a"') == 3
        assert page.count('class="free" style') == 5
        assert '<span class="alarm">8</span></b>cards offline' in page


def model():
    resources = client.V1ResourceRequirements(limits={GPU: "9"})
    spec = client.V1PodSpec(containers=[client.V1Container(name="main", resources=resources)])
    return client.V1Pod(metadata=client.V1ObjectMeta(name="acme-x"), spec=spec)


@pytest.mark.parametrize("form", ["path", "dict", "model"])
def test_python_takes_a_workload_in_any_form(form, tmp_path):
    item = pod("x", {GPU: 9})
    workload = {"path": saved(tmp_path, [item], "f"), "dict": item, "model": model()}[form]
    snapshot = read_snapshot(saved(tmp_path, HELD), workloads=True)
    answer, room = transform.why(snapshot, workload), transform.fit(snapshot, workload)
    assert (repr(answer), repr(room)) == (
        "<Why: 1 stuck workload, too-large>",
        "<Fit: 1 not fitting>",
    )
    assert "<td>too-large" in answer._repr_html_()
    assert "<td>not fitting" in room._repr_html_()


def test_python_refuses_what_is_no_workload(tmp_path):
    with pytest.raises(GhostgpuError, match="cannot be a int"):
        transform.why(saved(tmp_path, HELD), 7)


def test_python_replays(binaries):
    result = replay(ROOT / "examples" / "case.zip", model(), binaries=binaries)
    assert re.fullmatch(r"<Replay on v1\.\d+\.\d+: 1 bound>", repr(result))
    assert "<td>bound" in result._repr_html_()
