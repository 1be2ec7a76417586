"""The questions that can be put to a case: `why` and `fit`."""

import os
from collections.abc import Sequence

from ghostgpu.snapshot.arguments import strings
from ghostgpu.snapshot.dumps.opening import Source
from ghostgpu.snapshot.dumps.reading import read_case
from ghostgpu.snapshot.errors import MisuseError
from ghostgpu.snapshot.format import Metadata, Snapshot
from ghostgpu.snapshot.model.pods import Pod
from ghostgpu.snapshot.workloads.files import read_workloads
from ghostgpu.transform.applying import read_applied
from ghostgpu.transform.causes.answers import Why
from ghostgpu.transform.causes.explainer import Explainer
from ghostgpu.transform.fitting import counts
from ghostgpu.transform.fitting.answers import Fit
from ghostgpu.transform.inference.fleet import Fleet, Redacted, infer
from ghostgpu.transform.pipeline import load_case
from ghostgpu.transform.workloads.owners import Owners


def case_of(
    snapshot: Snapshot | Source,
    workload: object,
    keep: Sequence[str],
    *,
    real_names: bool,
    needs_nodes: bool = True,
    applied: Sequence[str] = (),
) -> Fleet:
    """Under the names that its reports show. With `applied`, its `before` is the case without.

    `workload` is a path, a dict, a model of `kubernetes.client`, or a list of those.
    """
    given = (
        workload
        if isinstance(workload, list | tuple)
        else ([workload] if workload is not None else [])
    )
    case = read_case(snapshot) if isinstance(snapshot, str | os.PathLike) else snapshot

    def loaded(parts: list[Snapshot]) -> Fleet:
        rows = [row for part in parts for row in part.rows]
        gaps = [gap for part in parts for gap in part.metadata.gaps]
        question = Snapshot(Metadata(workloads=True, gaps=gaps), rows) if parts else None
        return load_case(case, question, keep, real_names=real_names, needs_nodes=needs_nodes)

    asked = [read_workloads(*given)] if given else []
    if not applied:
        return loaded(asked).shown(real_names=real_names)
    # It is read twice, and may come from a pipe.
    rows = list(case.rows)
    case = Snapshot(case.metadata, rows)
    fleet = loaded([*asked, *map(read_applied, applied)])
    if not given and fleet.asked:
        # An applied workload takes the place of its own waiting pods, beside everyone else's.
        owners, pods = Owners(fleet.cluster), fleet.cluster.pods
        new = {owners.workload(pod) for pod in pods if pod.key in fleet.asked}
        kept = [p for p in pods if p.node or p.key in fleet.asked or owners.workload(p) not in new]
        fleet = infer(
            Redacted(fleet.cluster.having(Pod, kept), fleet.aliases, fleet.findings), all_nodes=True
        )
    shown = fleet.shown(real_names=real_names)
    shown.before = loaded(asked).shown(real_names=real_names)
    return shown


def why(
    snapshot: Snapshot | Source,
    workload: object = None,
    *,
    namespace: str | None = None,
    only: Sequence[str] = (),
    keep: Sequence[str] = (),
    real_names: bool = False,
) -> Why:
    """The causes of every stuck workload that wants an accelerator, or of `workload`."""
    fleet = case_of(snapshot, workload, keep, real_names=real_names, needs_nodes=False)
    return Explainer(fleet, real_names=real_names).why(namespace, strings(only))


def fit(
    snapshot: Snapshot | Source,
    workload: object = None,
    *,
    gpus: int | None = None,
    product: str | None = None,
    within: str | None = None,
    keep: Sequence[str] = (),
    real_names: bool = False,
) -> Fit:
    """How many of each Pending pod would fit, or of `workload`, or of a pod with so many `gpus`."""
    if gpus and workload:
        raise MisuseError("--gpus stands for a workload, so it cannot go with -f.")
    if product and not gpus:
        raise MisuseError("--product goes with --gpus.", "In a workload, use a nodeSelector.")
    fleet = case_of(snapshot, workload, keep, real_names=real_names)
    if not gpus:
        fleet.require_questions("Give --gpus N, or a workload with -f")
        return counts.fit(fleet, fleet.questions, within=within, real_names=real_names)
    pod, among = counts.simple_pod(fleet, gpus, product)
    result = counts.fit(fleet, [pod], within=within, real_names=real_names, among=among)
    counts.mind_claims(result.pods[0], fleet, gpus, product)
    return result
