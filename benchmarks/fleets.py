"""The benchmark's fleets: full-size nodes, as a busy cloud cluster has them."""

import json
import random
import uuid

from ghostgpu.transform import synth

_KINDS = [
    {"instance_type": "p5.48xlarge", "driver": "both", "numa_nodes": 2},
    {"instance_type": "p5en.48xlarge", "driver": "both", "numa_nodes": 2},
    {"instance_type": "p4de.24xlarge", "mig": {"layout": "all-balanced"}},
    {"instance_type": "g4dn.12xlarge", "sharing": "time-slicing", "replicas": 4},
    {"card": "gb200", "gpus_per_node": 4, "nvlink_domain_size": 18, "architecture": "arm64"},
]
_ZONES = ["us-west-2a", "us-west-2b", "us-west-2c"]
_CPU_FLAGS = [f"{family}{number}" for family in ("AVX512F", "AMX", "SSE") for number in range(20)]
_LABELS = 80
_IMAGES = 30


def standard(nodes):
    """Two of the five pools, so 40% of the nodes, have a slice of eight devices."""
    return [kind | {"nodes": nodes // len(_KINDS), "zones": _ZONES} for kind in _KINDS]


def many_shapes(shapes, nodes_each):
    generator = random.Random(0)
    layouts = ["whole", "all-balanced", "all-1g.10gb", "all-2g.20gb", "all-3g.40gb", "all-1g.20gb"]
    layouts += [{"4g.40gb": 1, "1g.10gb": 3}, {"3g.40gb": 1, "2g.20gb": 2}]
    return [
        {
            "card": "h100-80gb",
            "gpus_per_node": 8,
            "memory_mib": 81559 - index,
            "nodes": nodes_each,
            "mig": {"cards": generator.choices(layouts, k=8)},
        }
        for index in range(shapes)
    ]


def many_pools(pools):
    return [
        {"card": "h100-80gb", "gpus_per_node": 8, "memory_mib": 81559 - index}
        for index in range(pools)
    ]


def dynamic_mig(nodes):
    mig = {"strategy": "dynamic"}
    return [{"card": "h100-80gb", "gpus_per_node": 8, "nodes": nodes, "driver": "dra", "mig": mig}]


def objects(pools, folder):
    description = folder / "pools.yaml"
    description.write_text(json.dumps({"pools": pools}))
    generator = random.Random(0)
    for index, row in enumerate(synth(description).rows):
        item = json.loads(row.object)
        (_fill_node if row.kind == "Node" else _fill_slice)(item, index, generator)
        yield item


def _uuid(generator):
    return str(uuid.UUID(int=generator.getrandbits(128)))


def _fill_node(node, index, generator):
    labels, status = node["metadata"]["labels"], node["status"]
    labels |= {
        "example.com/rack": f"rack-{index // 18}",
        "example.com/team": f"team-{index % 7}",
        "example.com/asset": f"asset-{generator.getrandbits(40):x}",
        "nvidia.com/gfd.timestamp": str(1_780_000_000 + index),
        "nvidia.com/cuda.driver-version.full": "580.95.05",
    }
    for flag in _CPU_FLAGS[: _LABELS - len(labels)]:
        labels[f"feature.node.kubernetes.io/cpu-cpuid.{flag}"] = "true"
    node["metadata"]["annotations"] = {
        "csi.volume.kubernetes.io/nodeid": json.dumps({"ebs.csi.aws.com": _uuid(generator)}),
        "nfd.node.kubernetes.io/feature-labels": ",".join(f"cpu-cpuid.{f}" for f in _CPU_FLAGS),
    }
    node["spec"] = {"providerID": f"aws:///us-west-2a/i-{generator.getrandbits(64):x}"}
    memory = 2_097_000_000 - generator.randrange(4096) * 4
    status["capacity"]["memory"] = f"{memory}Ki"
    status["allocatable"]["memory"] = f"{memory - 3_000_000}Ki"
    status["addresses"] = [{"type": "Hostname", "address": node["metadata"]["name"]}]
    status["nodeInfo"] |= {key: _uuid(generator) for key in ("machineID", "systemUUID", "bootID")}
    status["nodeInfo"] |= {"kubeletVersion": "v1.34.3", "kernelVersion": "6.8.0-1021-aws"}
    status["conditions"] = [
        {
            "type": kind,
            "status": str(kind == "Ready"),
            "reason": f"Kubelet{kind}",
            "message": f"kubelet has reported on {kind}",
            "lastHeartbeatTime": "2026-01-05T09:00:00Z",
            "lastTransitionTime": "2026-01-01T09:00:00Z",
        }
        for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    ]
    status["images"] = [
        {
            "names": [
                f"images.example.com/team/app-{number}@sha256:{pow(number + 7, 99, 2**256):064x}",
                f"images.example.com/team/app-{number}:v1.{number}.0",
            ],
            "sizeBytes": 100_000_000 + number,
        }
        for number in generator.sample(range(200), _IMAGES)
    ]


def _fill_slice(piece, _index, _generator):
    for device in piece["spec"]["devices"]:
        bus = 0x18 + 0x10 * int(device["name"].split("-")[1])
        device["attributes"] |= {
            "brand": {"string": "Nvidia"},
            "addressingMode": {"string": "HMM"},
            "driverVersion": {"version": "580.95.5"},
            "cudaDriverVersion": {"version": "13.0.0"},
            "resource.kubernetes.io/pciBusID": {"string": f"0000:{bus:02x}:00.0"},
            "resource.kubernetes.io/pcieRoot": {"string": f"pci0000:{bus - 3:02x}"},
        }
