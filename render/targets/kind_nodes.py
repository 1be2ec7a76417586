"""Partial Nodes that give the workers of `--target kind` their labels, taints and fake GPUs."""

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.targets import Output, Target, lasting_taints
from ghostgpu.render.targets.kind import choose_workers
from ghostgpu.snapshot.findings import warning
from ghostgpu.transform.cluster.manifests import node_manifest
from ghostgpu.transform.cluster.objects import Node
from ghostgpu.transform.twin.building import Twin


def render(twin: Twin, options: RenderOptions) -> Output:
    workers, findings = choose_workers(twin, options)
    documents = []
    for name, pool, node, labels in workers:
        # The kubelet owns cpu and memory, and derives allocatable from capacity, so a card that
        # is unhealthy has to be missing from both.
        resources = {key: count for key, count in node.allocatable.items() if "/" in key}
        if pool.dra:
            if not pool.device_plugin:
                resources[f"{pool.vendor}.com/gpu"] = str(pool.gpus_per_node)
            message = (
                "A real kubelet cannot start a pod with a claim unless the driver runs, so DRA "
                f"devices are left out. Request {pool.vendor}.com/ resources, or use --target kwok."
            )
            findings.append(warning("kind-dra-left-out", message, pool.name, pool.nodes))
        patch = Node(
            name, labels, taints=lasting_taints([node]), capacity=resources, allocatable=resources
        )
        documents.append(node_manifest(patch))
    apply = "kubectl --context kind-ghostgpu apply --server-side --force-conflicts"
    return Output(
        documents, findings, [f"Apply twice: `{apply} -f FILE`, then with --subresource=status."]
    )


TARGET = Target(render, prints_nodes=True)
