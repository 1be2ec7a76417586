"""Fleets and pods drawn at random, from few enough values that they often meet."""

from support.builders import H100, node
from support.scenario import GPU, HOST, RANK, REQUIRED, TEAM, ZONE, beside, pod, taint

DRIVER, MEMORY = "nvidia.com/cuda.driver-version.full", "nvidia.com/gpu.memory"
LABELS = {
    TEAM: ["acme-a", "acme-b", ""],
    ZONE: ["us-west-2a", "acme-west", "acme-east"],
    RANK: ["5", "20", "100", "acme"],
    DRIVER: ["580.95.05", "580.95.05-acme", "580.95.05-acme2"],
    MEMORY: ["81559", "40960"],
}
TAINT_KEYS = [
    TEAM,
    "nvidia.com/gpu",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unschedulable",
]
APPS = [{"acme.io/app": f"acme-{name}"} for name in "xyz"]


def draw_node(random, name):
    labels = {key: random.choice(values) for key, values in LABELS.items() if random.random() < 0.8}
    resources = {
        GPU: random.choice(["0", "4", "8"]),
        "cpu": random.choice(["3500m", "16", "64"]),
        "memory": random.choice(["10G", "64Gi"]),
        "pods": random.choice(["2", "5", "9"]),
    }
    resources |= {"acme.io/fpga": "2"} if random.random() < 0.5 else {}
    effects = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
    taints = [
        taint(key, random.choice(["", "acme-a"]), random.choice(effects))
        for key in TAINT_KEYS[:3]
        if random.random() < 0.15
    ]
    return node(name, H100 | labels, resources, taints=taints, unschedulable=random.random() < 0.1)


def draw_requirement(random, hosts):
    key = random.choice([*LABELS, HOST, "acme.io/absent"])
    how = random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    known = [*LABELS.get(key, hosts), "acme-unknown"]
    values = {"In": random.sample(known, 2), "NotIn": random.sample(known, 1)}.get(how, [])
    if how in ("Gt", "Lt"):
        key, values = random.choice([RANK, MEMORY]), [random.choice(["10", "50000"])]
    return {"key": key, "operator": how, "values": values}


def draw_term(random, hosts):
    term = {
        "matchExpressions": [draw_requirement(random, hosts) for _ in range(random.randrange(3))]
    }
    if random.random() < 0.3:
        how, host = random.choice(["In", "In", "NotIn"]), random.choice([*hosts, "acme-gone"])
        term["matchFields"] = [{"key": "metadata.name", "operator": how, "values": [host]}]
    return term


def draw_toleration(random):
    key = random.choice(["", *TAINT_KEYS])
    how = {"operator": "Exists"} if not key or random.random() < 0.5 else {"value": "acme-a"}
    return {"key": key, "effect": random.choice(["", "NoSchedule", "NoExecute"]), **how}


def draw_pod(random, name, hosts, *, is_sociable):
    """Only a sociable one has rules about other pods."""

    def sometimes(chance):
        return random.random() < chance

    sizes = {
        GPU: [1, 3, 8],
        "cpu": ["250m", "3", "40"],
        "memory": ["1Gi", "10G"],
        "acme.io/fpga": [1],
    }
    limits = {resource: random.choice(each) for resource, each in sizes.items() if sometimes(0.4)}
    spec = {"tolerations": [draw_toleration(random) for _ in range(random.randrange(3))]}
    spec["affinity"] = {}
    if sometimes(0.3):
        key = random.choice([*LABELS, HOST])
        spec["nodeSelector"] = {key: random.choice(LABELS.get(key, hosts))}
    if sometimes(0.4):
        terms = [draw_term(random, hosts) for _ in range(random.randint(1, 2))]
        spec["affinity"]["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
    if sometimes(0.3):
        address = random.choice(["", "0.0.0.0", "10.77.0.1", "10.77.0.2"])
        protocol = random.choice(["TCP", "TCP", "UDP"])
        spec["ports"] = [
            {"containerPort": 1, "hostPort": 80, "hostIP": address, "protocol": protocol}
        ]
    key = random.choice([HOST, ZONE, TEAM, DRIVER])
    if is_sociable and sometimes(0.4):
        kind = random.choice(["podAffinity", "podAntiAffinity"])
        spec["affinity"] |= beside(kind, key, random.choice(APPS))
    elif is_sociable and sometimes(0.4):
        spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [
            spread | {"labelSelector": {}, "matchLabelKeys": ["acme.io/app"]}
        ]
    return pod(name, limits, random.choice(APPS), namespace="default", **spec)
