"""What redaction cost."""

from ghostgpu.snapshot.findings import Finding, note
from ghostgpu.snapshot.wording import some
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.privacy.aliases import is_aliased


def aliased_names(cluster: Cluster) -> list[Finding]:
    """The note for those who will submit workloads of their own."""
    names = {name for node in cluster.nodes for name in node.capacity}
    names |= {piece.driver for piece in cluster.slices} | {each.name for each in cluster.classes}
    aliased = sorted(filter(is_aliased, names))
    message = (
        f"Some resources, drivers or classes go by aliases: {some(aliased, 3)}. A workload that "
        "names one needs the alias, or `--keep NAME` with the raw input."
    )
    return [note("names-aliased", message)] if aliased else []
