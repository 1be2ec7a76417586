"""`stuck`, `clear` or `undecided`: what is not recognised or not seen is never an all-clear."""

import copy
import json
import random

import pytest
from msgspec.structs import replace

from ghostgpu import transform
from ghostgpu.snapshot import Snapshot, read_snapshot
from ghostgpu.snapshot.live import client
from support.builders import PRIVATE, ROOT, dump, fault, node, run, saved
from support.control_plane import write_kubeconfig
from support.incidents import (
    NOW,
    cluster,
    codes,
    controller,
    event,
    objects,
    owned,
    running,
    system_pod,
    waiting,
    why,
    with_status,
)
from support.queueing import KUEUE
from support.scenario import GPU, HOST, beside, pod, thing
from support.stub import Quiet, serving

IT = "acme-it"
HEALTHY = cluster(running("a", "acme-gpu", 2), system_pod("acme-gpu", "nvidia-device-plugin-ctr"))
KUEUE_LABEL = {"kueue.x-k8s.io/queue-name": "acme-lq"}
CREATING = [{"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}]


def items_of(path):
    return json.loads(path.read_text())["items"]


@pytest.mark.parametrize(
    ("name", "code", "text"),
    [
        ("bound-and-silent", "starting", "for 3 h"),
        ("job-after-a-failure", "resource-quota", "raise requests.nvidia.com/gpu to 5"),
        ("statefulset-second-pod", "resource-quota", "raise requests.nvidia.com/gpu to 4"),
        ("own-scheduler-answers", "unknown", "PodUnschedulable from acme-sched"),
        ("unlisted-warning", "starting", "NetworkNotReady from kubelet on Pod acme-it: network is"),
        ("home-made-driver", "not-advertised", "logs -n kube-system acme-install-gpu-driver"),
    ],
)
def test_what_no_rule_was_written_for_is_still_stuck(name, code, text):
    path = fault(f"all-clear/{name}.json")
    assert codes(why(items_of(path))) == {IT: [code]}
    said = run("why", path, "--private", "--exit-code", code=1).stdout
    assert said.startswith("1 workload is stuck.\n")
    assert text in " ".join(said.split())
    assert "never answered" not in said


def test_a_pod_that_wants_no_card_is_listed_if_it_is_named_or_of_a_gpu_workload():
    def launcher(kind):
        return owned(waiting(cards=0, more={"cpu": 999}), kind, "acme-mpi")

    worker = owned(running("worker", "acme-gpu", 8), "MPIJob", "acme-mpi")
    assert codes(why(cluster(worker, launcher("MPIJob")))) == {"acme-mpi": ["too-large"]}
    assert why(cluster(worker, launcher("Job")))["verdict"] == "clear"
    named = why(cluster(worker, launcher("Job")), "--only=job/acme-mpi")
    assert codes(named) == {"acme-mpi": ["too-large"]}


@pytest.mark.parametrize(
    ("created", "statuses", "live", "dumped"),
    [
        ("2026-01-01T02:59:30Z", CREATING, "clear", "undecided"),
        ("2026-01-01T02:58:30Z", CREATING, "stuck", "stuck"),
        ("2026-01-01T02:59:58Z", [], "clear", "undecided"),
        ("2026-01-01T02:59:30Z", [], "clear", "stuck"),
    ],
)
def test_a_placed_pod_is_stuck_by_its_age(created, statuses, live, dumped, tmp_path):
    item = running("it", "acme-gpu", 1)
    item = with_status(item, created, phase="Pending", containerStatuses=statuses)
    snapshot = read_snapshot(saved(tmp_path, cluster(item)), workloads=True)
    rows = list(snapshot.rows)
    timed = Snapshot(replace(snapshot.metadata, captured_at=NOW), rows)
    assert (transform.why(timed).verdict, why(cluster(item))["verdict"]) == (live, dumped)


def test_a_whole_and_healthy_cluster_is_clear():
    assert (why(HEALTHY)["verdict"], why(HEALTHY)["doubts"]) == ("clear", [])
    run("why", "-", "--exit-code", input=HEALTHY, code=0)


REFUSED = (
    'Error from server (Forbidden): jobs.batch is forbidden: User "a" cannot list resource "jobs"'
)


@pytest.mark.parametrize(
    ("text", "doubt", "advice"),
    [
        (dump([node()]), "no-workloads", "--workloads"),
        ("acme-a  1/1  Running  0  3h\n", "paste-partial", "on the cluster itself"),
        (f"{dump(HEALTHY)}\n$ kubectl get jobs -A\n{REFUSED}\n", "not-seen", "list jobs"),
        (dump([node("a"), node("b"), running("a", "a")]), "usage-one-namespace", "pods -A"),
    ],
)
def test_an_undecided_answer_says_what_it_lacks(text, doubt, advice):
    assert why(text)["doubts"] == [doubt]
    said = run("why", "-", "--exit-code", input=text, code=2).stdout
    assert said.startswith("Undecided")
    assert advice in " ".join(said.split())


@pytest.mark.parametrize(
    ("pods", "spec", "point"),
    [
        (2, {}, None),
        (1, {"labels": KUEUE_LABEL}, "its Kueue queue"),
        (1, {"schedulerName": "volcano"}, "its Volcano queue"),
        (1, {"schedulerName": "acme-own"}, "its scheduler, acme-own"),
        (1, {"affinity": beside("podAntiAffinity", HOST, {"a": "b"})}, None),
        (2, {"affinity": beside("podAntiAffinity", HOST, {"a": "b"})}, "pod anti-affinity"),
    ],
)
def test_doubt_about_a_new_workload_is_specific(pods, spec, point, tmp_path):
    job = controller("Job", "acme-new", pod("x", {GPU: 1}, **spec), parallelism=pods)
    answer = why(HEALTHY, "-f", saved(tmp_path, [job]))
    assert answer["verdict"] == ("undecided" if point else "clear")
    assert not point or point in answer["findings"][-1]["message"]


def test_the_workloads_of_one_file_start_together(tmp_path):
    def asked(*cards):
        jobs = [controller("Job", f"acme-{n}", pod("x", {GPU: c})) for n, c in enumerate(cards)]
        return why(HEALTHY, "-f", saved(tmp_path, jobs))

    assert asked(2, 4)["verdict"] == "clear"
    first, second = asked(4, 4)["stuck"]
    assert (objects(first), objects(second)) == ({"acme-1"}, {"acme-0"})


@pytest.mark.parametrize("cards", [1, 6, 7, 9])
@pytest.mark.parametrize("pods", [1, 3, 7])
def test_fit_and_why_give_one_verdict(cards, pods, tmp_path):
    job = controller("Job", "acme-new", pod("x", {GPU: cards}), parallelism=pods)
    flags = ["-f", saved(tmp_path, [job])]
    [fit] = json.loads(run("fit", "-", *flags, "--format=json", input=HEALTHY).stdout)["workloads"]
    assert fit["fits"] == (cards * pods <= 6) == (why(HEALTHY, *flags)["verdict"] == "clear")


class Refusing(Quiet):
    def do_GET(self):
        path = self.path.partition("?")[0]
        plural = path.rpartition("/")[2]
        if plural == self.server.plural:
            self.answer(self.server.status, {"message": "acme says no"})
        elif plural in ("nodes", "pods"):
            self.answer(200, {"items": [i for i in HEALTHY if f"{i['kind'].lower()}s" == plural]})
        elif path in ("/apis/batch/v1", "/apis/kueue.x-k8s.io/v1beta2"):
            self.answer(200, {"resources": [{"name": self.server.plural}]})
        elif path == "/apis/kueue.x-k8s.io":
            self.answer(200, {"versions": [{"version": "v1beta2"}]})
        else:
            self.answer(404, {})


@pytest.mark.parametrize("plural", ["jobs", "workloads", "clusterqueues"])
@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (401, "401 Unauthorized"),
        (403, "was not allowed"),
        (429, "429 Too Many Requests"),
        (500, "500 Internal Server Error"),
    ],
)
def test_a_list_that_failed_is_told_with_its_reason(plural, status, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0)
    with serving(Refusing) as server:
        server.plural, server.status = plural, status
        flag = f"--kubeconfig={write_kubeconfig(tmp_path / 'config', {'server': server.url}, {})}"
        live = run("why", flag, "--exit-code", code=2).stdout
        run("snapshot", flag, "--workloads", "--redact", "-o", "case.zip")
    assert run("why", "case.zip", "--exit-code", code=2).stdout == live
    told = " ".join(live.split())
    assert told.startswith("Undecided")
    assert (reason in told, plural in told, "rbac" in told) == (True, True, status == 403)


DUMPS = [
    path.with_name("dump.json")
    for path in sorted((ROOT / "tests" / "stuck").glob("*/expect.json"))
    for each in json.loads(path.read_text())["runs"]
    if each["files"] == ["dump.json"] and each["stuck"] and not each["workload"]
]


def damaged(items, draw):
    items, kinds = copy.deepcopy(items), sorted({each["kind"] for each in items})
    events = [each for each in items if each["kind"] == "Event"]
    for each in draw.sample(events, draw.randint(0, len(events))):
        each["reason"] = f"Acme{each['reason'][::-1]}"
    lost = draw.sample(events, draw.choice([0, len(events) // 2, len(events)]))
    withheld = draw.choice([None, *kinds])
    return [each for each in items if each["kind"] != withheld and each not in lost]


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.parent.name)
def test_less_evidence_never_gives_an_all_clear(path, request):
    for seed in range(request.config.getoption("--seeds") or 3):
        items = damaged(items_of(path), random.Random(f"{path.parent.name} {seed}"))
        assert why(items)["verdict"] != "clear", seed


def marked_everywhere():
    def condition(kind, status):
        said = {"reason": "AcmeReason", "message": "acme says deadbeef", "lastTransitionTime": NOW}
        return {"type": kind, "status": status, **said}

    host, job = node("acme-gpu"), controller("Job", "acme-job", pod("x", {GPU: 1}))
    host["status"]["conditions"] += [condition("AcmeTrouble", "True")]
    job["status"] = {"active": 1, "conditions": [condition("AcmeGate", "False")]}
    state = {"waiting": {"reason": "AcmeWait", "message": "pulling registry.acme.io/a:b"}}
    item = with_status(
        owned(running("it", "acme-gpu", 1), "Job", "acme-job"),
        phase="Pending",
        conditions=[condition("acme.io/gate", "False")],
        containerStatuses=[{"name": "acme-main", "state": state}],
    )
    warnings = [
        event(about, f"AcmeOn{about['kind']}", "acme at 10.77.0.1", "acme-source")
        | {"type": "Warning"}
        for about in (host, job, item)
    ]
    return cluster(host, job, item, *warnings)


def test_every_warning_and_unmet_condition_is_shown_and_none_leaks(tmp_path):
    path = saved(tmp_path, marked_everywhere())
    [entry] = why(path.read_text())["stuck"]
    assert {
        (e["object"]["kind"], e["type"], e["reason"], e["message"]) for e in entry["evidence"]
    } == {
        ("Pod", None, "AcmeOnPod", "acme at 10.77.0.1"),
        ("Pod", "acme.io/gate", "AcmeReason", "acme says deadbeef"),
        ("Pod", None, "AcmeWait", "pulling registry.acme.io/a:b"),
        ("Job", None, "AcmeOnJob", "acme at 10.77.0.1"),
        ("Job", "AcmeGate", "AcmeReason", "acme says deadbeef"),
        ("Node", None, "AcmeOnNode", "acme at 10.77.0.1"),
        ("Node", "AcmeTrouble", "AcmeReason", "acme says deadbeef"),
    }
    run("snapshot", "--from", path, "--workloads", "-o", "raw")
    stored = b"".join(row.object for row in read_snapshot("raw").rows if row.is_workload)
    assert (b"AcmeWait" in stored, b"10.77" in stored, b"registry" in stored) == (
        True,
        False,
        False,
    )
    said = run("redact", "raw", "-o", "case.zip").output
    said += b"".join(row.object for row in read_snapshot("case.zip").rows).decode()
    for source in (path, "raw", "case.zip"):
        for form in ("table", "markdown", "html", "json"):
            said += (answer := run("why", source, f"--format={form}")).output
        assert len(json.loads(answer.stdout)["stuck"][0]["evidence"]) == 7
    assert not PRIVATE.search(said)


def messages_in(value):
    if isinstance(value, dict) and isinstance(value.get("message"), str):
        yield value
    for child in value.values() if isinstance(value, dict) else value:
        yield from messages_in(child) if isinstance(child, dict | list) else ()


@pytest.mark.parametrize("path", DUMPS[::4], ids=lambda path: path.parent.name)
def test_a_marker_in_every_message_and_reason_reaches_no_public_output(path):
    items = items_of(path)
    for number, each in enumerate(messages_in(items)):
        each["message"] = f"{each['message']} acme-marker"
        if number % 2:
            each["reason"] = "AcmeMarker"
    said = run("redact", "-", "--workloads", "-o", "case.zip", input=items).output
    said += b"".join(row.object for row in read_snapshot("case.zip").rows).decode()
    assert not PRIVATE.search(said + run("why", "-", "--format=json", input=items).output)


def test_a_workload_that_is_not_admitted_is_stuck_though_its_queues_are_not_seen():
    sets = [{"count": 2, "template": {"spec": pod("x", {GPU: 1})["spec"]}}]
    group = thing(KUEUE, "Workload", "acme-w", "acme-ml", spec={"queueName": "a", "podSets": sets})
    [entry] = why([*HEALTHY, owned(group, "RayJob", "acme-ray")])["stuck"]
    assert (entry["name"], entry["counts"]) == ("acme-ray", {"unmade": 2})
    assert "until Kueue admits it" in entry["causes"][0]["summary"]
