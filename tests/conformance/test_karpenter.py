"""The `karpenter` target on Karpenter's own kwok provider."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.builders import ROOT, fault, run
from support.control_plane import ControlPlane, find_program, wait_for
from support.scenario import GPU, ZONE, pod

H200 = {"nvidia.com/gpu.product": "NVIDIA-H200"}
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def instance_type(name):
    pins = {"karpenter.sh/capacity-type": "on-demand", ZONE: "us-east-1a"}
    requirements = [{"key": key, "operator": "In", "values": [v]} for key, v in pins.items()]
    return {
        "name": name,
        "architecture": "amd64",
        "operatingSystems": ["linux"],
        "offerings": [{"Price": 1, "Available": True, "Requirements": requirements}],
        "resources": {"cpu": "192", "memory": "2Ti", "pods": "110", GPU: "8"},
    }


def test_a_pod_that_selects_a_gfd_label_gets_a_node(programs, needs, request):
    program = needs(find_program("karpenter"), "Karpenter's kwok provider")
    if not os.environ.get("GHOSTGPU_ISOLATED"):
        # Its metrics and health ports listen on every interface, and cannot be turned off.
        again = [*ISOLATED, sys.executable, "-m", "pytest", "-q", request.node.nodeid]
        subprocess.run(again, env=os.environ | {"GHOSTGPU_ISOLATED": "1"}, cwd=ROOT, check=True)
        return
    source = Path(program).with_name("source") / "kwok"
    with ControlPlane(programs | {"karpenter": program}, audit=False) as plane:
        for folder in ("charts/crds", "apis/crds"):
            plane.kubectl("apply", "--server-side", "-f", source / folder)
        plane.kubectl("wait", "--for=condition=Established", "crds", "--all")
        head = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass"}
        plane.apply(json.dumps(head | {"metadata": {"name": "default"}}))
        flags = ["--target=karpenter", "--node-class=karpenter.kwok.sh/KWOKNodeClass/default"]
        plane.apply(run("render", fault("fleet.json"), *flags).stdout)
        types = [instance_type(name) for name in ("p5.48xlarge", "p5e.48xlarge")]
        (plane.folder / "types.json").write_text(json.dumps(types))
        plane.start(
            "karpenter",
            "--disable-leader-election",
            "--instance-types-file-path=types.json",
            KUBECONFIG=str(plane.kubeconfig),
        )
        tolerant = [{"key": GPU, "operator": "Exists"}]
        plane.create(
            [pod("a", {GPU: 8}, namespace="default", nodeSelector=H200, tolerations=tolerant)]
        )
        wait_for(lambda: plane.check() or plane.list("Pod")[0]["spec"].get("nodeName"), "a node")
        [node] = plane.list("Node")
        assert node["metadata"]["labels"]["node.kubernetes.io/instance-type"] == "p5e.48xlarge"
