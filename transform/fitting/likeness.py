"""Makes pods alike whose difference no node can tell, so that a backlog has few pod requests."""

from collections.abc import Callable

from msgspec.json import encode
from msgspec.structs import replace

from ghostgpu.snapshot.memo import cache_by
from ghostgpu.snapshot.model.pods import Pod, PodSpec
from ghostgpu.snapshot.quantity import from_whole, wholes
from ghostgpu.transform.inference.fleet import Fleet
from ghostgpu.transform.workloads.pending import served_by_classes


def leveller(fleet: Fleet, slack: str) -> Callable[[Pod], PodSpec]:
    """It gives a spec with the least amount for each that is within the relation `slack`."""
    # What is promised to a nominated pod is free for some pods and not for others.
    is_promised = any(pod.nominated_node for pod in fleet.cluster.pods if not pod.node)
    rows = [] if is_promised else fleet.database.rows(slack)
    most = {(row["unit"], row["wanted"], row["resource"]): row["most"] for row in rows}
    shared: Callable[[PodSpec], PodSpec] = cache_by(encode, lambda spec: spec)

    def level(spec: PodSpec) -> PodSpec:
        wanted = wholes(spec.requests)
        units = [name for name, amount in wanted.items() if "/" in name and amount]
        if not units or served_by_classes(spec, fleet.cluster):
            return spec
        least = {
            name: from_whole(name, 1)
            for name, amount in wanted.items()
            if 0 < amount <= min(most.get((unit, wanted[unit], name), 0) for unit in units)
        }
        return shared(replace(spec, requests=spec.requests | least))

    levelled = cache_by(id, level)
    return lambda pod: pod.spec if pod.shares or pod.claims else levelled(pod.spec)
