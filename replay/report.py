"""A replay for a terminal."""

import shlex
from collections.abc import Iterator

from ghostgpu.render.reports.text import alias_line, pods_named, wrapped
from ghostgpu.replay.queues.groups import GroupVerdict
from ghostgpu.replay.verdicts import Replay, Verdict
from ghostgpu.snapshot.model.phrases import spelled
from ghostgpu.snapshot.wording import some

_AGREEMENT = {True: ", as in the source", False: ", NOT as in the source", None: ""}


def write(replay: Replay) -> str:
    alike: dict[object, list[Verdict]] = {}
    run = {each.program for each in replay.groups if each.outcome != "left-out"}
    pods = [each for each in replay.pods if each.program is None]
    for each in pods:
        alike.setdefault((each.group, each.outcome, *each.reasons.items()), []).append(each)
    lines = [line for group in alike.values() for line in (*_group(group), "")]
    lines += (
        line for each in replay.groups if each.program in run for line in (*_waiter(each), "")
    )
    judged = [each.reproduced for each in pods if each.reproduced is not None]
    others = len(pods) - len(judged)
    if judged:
        more = f"; {others:,} more had none to compare with" if others else ""
        lines.append(
            f"kube-scheduler {replay.release} reproduced {sum(judged):,} of {len(judged):,} "
            f"verdicts{more}."
        )
    elif others or not run:
        lines.append(f"kube-scheduler {replay.release} was asked about {others:,} pod(s).")
    for program in sorted(run):
        compared = [
            g.reproduced for g in replay.groups if g.program == program and g.reproduced is not None
        ]
        lines += [f"{program} reproduced {sum(compared):,} of {len(compared):,} verdicts."] * bool(
            compared
        )
    lines += alias_line(replay.aliases)
    if replay.kubeconfig:
        lines.append(f"export KUBECONFIG={shlex.quote(replay.kubeconfig)}")
    return "\n".join(lines) + "\n"


def _waiter(group: GroupVerdict) -> Iterator[str]:
    who = f"{group.namespace}/{group.kind} {group.name}"
    yield from wrapped(
        "", f"{who}: {group.outcome} in {group.program}{_AGREEMENT[group.reproduced]}"
    )
    here, source = ("; ".join(each) for each in (group.reasons, group.source_reasons))
    said = {"Here": here, "Source": "the same" if source and source == here else source}
    for topic, text in (said | {"Caveats": "; ".join(group.caveats)}).items():
        yield from wrapped(f"  {topic:<9}", text) if text else ()


def _group(verdicts: list[Verdict]) -> Iterator[str]:
    first = verdicts[0]
    nodes = some(sorted({each.node for each in verdicts if each.node}))
    where = f" {'to' if first.outcome == 'bound' else 'on'} {nodes}" if nodes else ""
    names = pods_named(first.namespace, [each.name for each in verdicts])
    yield from wrapped("", f"{names}: {first.outcome}{where}{_AGREEMENT[first.reproduced]}")
    nominated = f"nominated for {first.source_node}; " if first.source_node else ""
    said = {
        "Here": spelled(first.reasons),
        "Source": nominated + spelled(first.source_reasons or {}),
        "Victims": some(sorted({victim for each in verdicts for victim in each.victims})),
        "Caveats": "; ".join(first.caveats),
    }
    if said["Source"] and said["Source"] == said["Here"]:
        said["Source"] = "the same"
    for topic, text in said.items():
        yield from wrapped(f"  {topic:<9}", text) if text else ()
