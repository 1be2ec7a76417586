"""A backlog on nodes that are alike but for a few quirks."""

import random

from support.builders import H100, device_class, gpus, node, resource_slice
from support.draws import LABELS, draw_pod
from support.incidents import CRASHING, cluster, owned, running, system_pod, waiting, with_status
from support.scenario import GPU, ZONE, beside, claiming, request, taint

_PORT = [{"containerPort": 1, "hostPort": 80}]
_WEB = {"acme.io/app": "acme-x"}
_QUIRKS = [
    *LABELS,
    *("small", "tainted", "cordoned", "down", "unhealthy", "dark", "failing", "roomy"),
    *("busy", "meek", "port", "web", "devices", "shared", "starting"),
]


def _host(draw, name, quirks):
    labels = H100 | {key: values[key in quirks] for key, values in LABELS.items()}
    offers = {
        GPU: "0" if "dark" in quirks else "8",
        "cpu": str(draw.choice([16, 17]) if "small" in quirks else draw.choice([63, 64])),
    }
    host = node(
        name,
        labels,
        offers,
        allocatable={GPU: "7"} if "unhealthy" in quirks else {},
        taints=[taint("acme.io/team", "acme-a")] * ("tainted" in quirks),
        unschedulable="cordoned" in quirks,
    )
    host["status"]["conditions"][0]["status"] = str("down" not in quirks)
    return host


def _tenants(draw, name, held, quirks):
    cards = 0 if "dark" in quirks else held // 2 if "roomy" in quirks else held
    cpu = draw.choice([13, 14, 15, 60] if "busy" in quirks else [1, 2])
    holder = running(f"on-{name}", name, cards, {"cpu": cpu}, priority=-5 * ("meek" in quirks))
    yield owned(holder, "ReplicaSet", f"acme-{draw.randrange(2)}")
    if "port" in quirks:
        yield running(f"port-{name}", name, ports=_PORT, priority=draw.choice([0, -5]))
    if "web" in quirks:
        yield running(f"web-{name}", name, labels=_WEB)
    if "failing" in quirks:
        yield system_pod(name, "nvidia-driver-ctr", CRASHING)
    if "devices" in quirks:
        yield resource_slice(name, gpus(draw.choice([2, 4]), name[-2:]), "nic.acme.io")
    if "shared" in quirks:
        sharer = running(f"share-{name}", name, labels={"runai-gpu-group": f"card-{name}"})
        sharer["metadata"]["annotations"] = {"gpu-fraction": draw.choice(["0.2", "0.7"])}
        yield sharer
    if "starting" in quirks:
        yield with_status(running(f"new-{name}", name, 1), phase="Pending")


def _backlog(draw, hosts):
    for number in range(12):
        cpu = f"{draw.choice([100, 900, 1900, 3000, 5000, 15000, 70000]) + number}m"
        cards, priority = draw.choice([1, 2, 4, 8, 9]), draw.choice([0, 0, 9])
        yield waiting(f"it-{number}", cards, {"cpu": cpu}, priority=priority)
    for number in range(4):
        item = draw_pod(draw, f"odd-{number}", hosts, is_sociable=draw.random() < 0.2)
        item["spec"]["containers"][0]["resources"]["limits"].setdefault(GPU, 1)
        yield with_status(item, phase="Pending")
    nominated = waiting("nominated", 4, priority=9)
    nominated["status"]["nominatedNodeName"] = draw.choice(hosts)
    fraction = waiting("fraction", 0, schedulerName="kai-scheduler")
    fraction["metadata"]["annotations"] = {"gpu-fraction": "0.5"}
    claim, claimant = claiming("claimant", request("acme-nic", count=3))
    yield from draw.sample(
        [
            nominated,
            fraction,
            with_status(claimant, phase="Pending"),
            waiting("port", ports=_PORT),
            waiting("shy", affinity=beside("podAntiAffinity", ZONE, _WEB)),
        ],
        2,
    )
    yield from (claim, device_class("acme-nic", "device.driver == 'nic.acme.io'"))


def backlog(seed):
    draw, items = random.Random(seed), []
    hosts = [f"acme-{number:02}" for number in range(20)]
    held, everyones = draw.choice([8, 8, 6, 2]), draw.sample(_QUIRKS, draw.randrange(3))
    possible = draw.sample(_QUIRKS, 5)
    for name in hosts:
        quirks = {*everyones, *draw.sample(possible, draw.choice([0, 1, 1, 2]))}
        items += [_host(draw, name, quirks), *_tenants(draw, name, held, quirks)]
    return cluster(*items, *_backlog(draw, hosts))
