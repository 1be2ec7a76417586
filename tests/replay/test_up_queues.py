"""An unchanged gang passes through each queueing program on a twin."""

import pytest

from support.builders import DEMO, ROOT, case, node, saved
from support.control_plane import wait_for
from support.queueing import KUEUE, VOLCANO
from support.scenario import DRA, GPU, request, thing
from support.twins import job, template, twin_of

LONG = {"ghostgpu.dev/run-time": "1h"}
NODES = [node("a"), node("b"), thing("v1", "Namespace", "acme-ml")]


def kueue_queues(cards, version=KUEUE):
    flavors = [{"name": "acme-f", "resources": [{"name": GPU, "nominalQuota": cards}]}]
    groups = [{"coveredResources": [GPU], "flavors": flavors}]
    spec = {"namespaceSelector": {}, "resourceGroups": groups}
    return [
        thing(version, "ResourceFlavor", "acme-f"),
        thing(version, "ClusterQueue", "acme-all", spec=spec),
        thing(version, "LocalQueue", "acme-q", "acme-ml", spec={"clusterQueue": "acme-all"}),
    ]


def kueue_gang(name, **more):
    return job(name, 2, 4, "acme-ml", {"kueue.x-k8s.io/queue-name": "acme-q"}, **more)


def volcano_gang(name, **more):
    task = {"replicas": 2, "template": template(4, restartPolicy="Never", **more)}
    spec = {"queue": "acme-q", "tasks": [task]}
    return thing("batch.volcano.sh/v1alpha1", "Job", name, "acme-ml", spec=spec)


def kai_gang(name, **more):
    labels = {"kai.scheduler/queue": "acme-q"}
    made = job(name, 2, 4, "acme-ml", labels, schedulerName="kai-scheduler", **more)
    made["metadata"]["annotations"] = {"kai.scheduler/batch-min-member": "2"}
    return made


def kai_queue(name, **spec):
    free = {"quota": -1, "limit": -1, "overQuotaWeight": 1}
    resources = {"gpu": free | {"quota": 12, "limit": 12}, "cpu": free, "memory": free}
    return thing("scheduling.run.ai/v2", "Queue", name, spec={"resources": resources, **spec})


# Each has 16 cards, a limit of 12, and gangs of 8. Half of a second gang would fit.
SITES = {
    "kueue": (kueue_queues(12), kueue_gang, "job"),
    "volcano": (
        [thing(VOLCANO, "Queue", "acme-q", spec={"weight": 1, "capability": {GPU: 12}})],
        volcano_gang,
        "vcjob",
    ),
    "kai": ([kai_queue("acme-top"), kai_queue("acme-q", parentQueue="acme-top")], kai_gang, "job"),
}
REFUSALS = {
    "kueue": "insufficient unused quota",
    "volcano": "Unschedulable",
    "kai": "Unschedulable",
}
DONE = {"job": "condition=Complete", "vcjob": "jsonpath={.status.state.phase}=Completed"}


@pytest.mark.parametrize("program", SITES)
def test_a_gang_waits_whole_for_the_files_quota_and_then_runs(program, with_queues, tmp_path):
    queues, gang, kind = SITES[program]
    with twin_of(saved(tmp_path, NODES + queues), *with_queues, run_time=1) as kubectl:
        assert [each.code for each in kubectl.twin.findings if each.severity == "warning"] == []
        kubectl.apply(gang("first", annotations=LONG))
        kubectl.wait_for_hosts("-n acme-ml", 2)
        kubectl.apply(gang("second"))

        def is_refused():
            events = kubectl("get events -n acme-ml").splitlines()
            return any("second" in each and REFUSALS[program] in each for each in events)

        wait_for(is_refused, "a refusal")
        assert sum(map(bool, kubectl.hosts("-n acme-ml"))) == 2
        kubectl(f"delete {kind} first -n acme-ml")
        kubectl.wait(DONE[kind], f"{kind}/second -n acme-ml")


def test_kueue_checks_a_new_config_and_takes_its_older_version(with_queues, tmp_path):
    with twin_of(saved(tmp_path, NODES + kueue_queues(4)), *with_queues, run_time=1) as kubectl:
        kubectl.apply(kueue_gang("large"))
        wait_for(lambda: "maximum capacity" in kubectl("get events -n acme-ml"), "a refusal")
        assert "must be greater than or equal to 0" in kubectl.apply(*kueue_queues(-1), code=1)
        kubectl.apply(*kueue_queues(8, "kueue.x-k8s.io/v1beta1"))
        kubectl.wait("condition=Complete", "job/large -n acme-ml")


def test_a_plain_job_passes_through_volcano(with_queues, tmp_path):
    with twin_of(saved(tmp_path, NODES + SITES["volcano"][0]), *with_queues, run_time=1) as kubectl:
        kubectl.apply(job("plain", 2, schedulerName="volcano"))
        kubectl.wait("condition=Complete", "job/plain")
        assert "volcano" in kubectl("get events -o wide --field-selector reason=Scheduled")


@pytest.mark.parametrize(
    ("target", "labels", "scheduler"),
    [
        ("kueue", {"kueue.x-k8s.io/queue-name": "ghostgpu"}, "default-scheduler"),
        ("kai", {"kai.scheduler/queue": "h100-80gb-hbm3-8gpu"}, "kai-scheduler"),
    ],
)
def test_a_target_brings_its_queues(target, labels, scheduler, with_queues):
    with twin_of(DEMO, *with_queues, target=target, run_time=1) as kubectl:
        assert "object-refused" not in str(kubectl.twin.findings)
        more = {"schedulerName": scheduler, "tolerations": [{"key": GPU, "operator": "Exists"}]}
        kubectl.apply(job("train", 2, 8, labels=labels, **more))
        kubectl.wait("condition=Complete", "job/train")
        assert len(kubectl.get("workloads" if target == "kueue" else "podgroups")) == 1


def test_the_kueue_target_counts_claimed_devices(with_queues, tmp_path):
    file = saved(tmp_path, case("mock-dra-consumable-shares"))
    one = {"spec": {"devices": request("gpu.nvidia.com")}}
    claims = [{"name": "it", "resourceClaimTemplateName": "one"}]
    with twin_of(file, *with_queues, target="kueue", run_time="1h") as kubectl:
        kubectl.apply(
            thing(DRA, "ResourceClaimTemplate", "one", spec=one),
            job(
                "it", 2, 0, labels={"kueue.x-k8s.io/queue-name": "ghostgpu"}, resourceClaims=claims
            ),
        )
        kubectl.wait_for_hosts("", 2)
        [admitted] = kubectl.get("workloads")[0]["status"]["admission"]["podSetAssignments"]
        assert admitted["resourceUsage"]["gpu.nvidia.com/devices"] == "2"


@pytest.mark.parametrize("name", ["real-kueue", "real-volcano", "real-kai"])
def test_the_groups_of_a_recorded_cluster_wait_as_they_did(name, with_queues):
    with twin_of(ROOT / "tests" / "stuck" / name / "dump.json", *with_queues) as kubectl:
        assert "object-refused" not in str(kubectl.twin.findings)
        assert {each.reproduced for each in kubectl.twin.replay.groups} == {True}


def test_a_target_beside_the_files_own_queues_is_a_warning(with_queues, tmp_path):
    with twin_of(saved(tmp_path, NODES + kueue_queues(4)), *with_queues, target="kueue") as kubectl:
        assert "twin-two-quotas" in str(kubectl.twin.findings)
        assert len(kubectl.get("clusterqueues")) == 2


def test_a_missing_program_is_named_with_what_will_not_happen(binaries, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    queues = [each for site in SITES.values() for each in site[0]]
    with twin_of(saved(tmp_path, NODES + queues), binaries) as kubectl:
        said = " ".join(f.message for f in kubectl.twin.findings if f.code == "program-missing")
        assert all(f"`ghostgpu setup {name}`" in said for name in SITES)
        assert "a new Job for Volcano will not start" in said
        kubectl.apply(*kueue_queues(8))
