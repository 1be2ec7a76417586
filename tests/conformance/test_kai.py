"""The `kai` target on KAI's own scheduler."""

from ghostgpu.replay.queues import kai
from ghostgpu.replay.queues.running import refusal_of
from support.builders import DEMO, run
from support.control_plane import wait_for
from support.scenario import CLIQUE, GPU, pod, thing

TOLERANT = {"tolerations": [{"operator": "Exists"}], "schedulerName": "kai-scheduler"}


def submit(plane, name, queue, pods, product, cards, **spec):
    members = [
        pod(
            f"{name}-{n}",
            {GPU: cards},
            nodeSelector={"nvidia.com/gpu.product": product},
            **TOLERANT,
        )
        for n in range(pods)
    ]
    for each in members:
        each["metadata"]["annotations"] = {"pod-group-name": name}
    spec |= {"queue": queue, "minMember": pods}
    plane.create(
        [*members, thing("scheduling.run.ai/v2alpha2", "PodGroup", name, "acme-ml", spec=spec)]
    )

    def answers():
        bindings = plane.items(kai.BINDINGS)
        hosts = [b["spec"]["selectedNode"] for key, b in bindings.items() if f"-{name}-" in key[1]]
        refused = [refusal_of(p) for p in plane.list("Pod") if f"-{name}-" in p["metadata"]["name"]]
        return hosts if len(hosts) == pods else any(refused) and " ".join(refused)

    return wait_for(answers, "KAI")


def test_a_gang_lands_in_one_clique_and_a_queue_stops_at_its_quota(site):
    plane = site("kai").plane
    plane.remove("Node")
    plane.apply(run("render", DEMO, "--target=kwok", "--target=kai").stdout)
    where = {"topology": "ghostgpu", "requiredTopologyLevel": CLIQUE}
    hosts = submit(plane, "gang", "gb200-4gpu", 6, "NVIDIA-GB200", 4, topologyConstraint=where)
    labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in plane.list("Node")}
    assert (len(set(hosts)), len({labels[host][CLIQUE] for host in hosts})) == (6, 1)

    firm = {"priorityClassName": "acme-serve"}
    said = submit(plane, "over", "gb200-4gpu", 19, "NVIDIA-GB200", 4, **firm)
    assert "quota is 72 GPUs" in said
