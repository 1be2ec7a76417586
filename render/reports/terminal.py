"""The inventory for a terminal 100 columns wide."""

from itertools import groupby

from ghostgpu.render.reports import phrases
from ghostgpu.render.reports.text import columns, wrapped
from ghostgpu.snapshot.errors import printable
from ghostgpu.transform.inference.inventory import Inventory


def write(inventory: Inventory) -> str:
    pools = inventory.shown_pools
    lines = [phrases.headline(inventory), ""]
    if inventory.pending is not None:
        lines.append(phrases.pending_title(inventory.pending))
        for who, asks, why in map(phrases.pending, inventory.pending):
            lines += [*wrapped("  ", f"{who}: {asks}"), *wrapped("    ", why)]
        lines.append("")
    lines += columns([phrases.SUMMARY_COLUMNS, *map(phrases.summary, pools)])
    for pool in pools:
        lines += ["", pool.name]
        previous = ""
        for topic, text in phrases.details(inventory, pool):
            lines += wrapped(f"  {'' if topic == previous else topic:<13}", text)
            previous = topic
    if inventory.evidence is not None:
        lines += ["", "Evidence, best source first; an exact count wins over a lower bound"]
        for figure, rows in groupby(phrases.evidence(inventory), key=lambda row: row[0]):
            for index, (_, value, source, nodes, detail) in enumerate(rows):
                text = f"{value}  <- {source}, {nodes} node(s): {detail}"
                lines += wrapped(f"  {'' if index else figure!s:<20}", text)
    else:
        lines += ["", "Schedulable in all"]
        totals = inventory.totals.units
        lines += [f"  {count:>9,}  {printable(unit)}" for unit, count in totals.items()]
    names = {None, *(pool.name for pool in pools)}
    if findings := [finding for finding in inventory.findings if finding.pool in names]:
        lines += ["", "Findings"]
    for finding in findings:
        lines += wrapped("  ", f"{finding.severity} [{finding.code}] {phrases.concerning(finding)}")
        lines += wrapped("    ", finding.message)
    return "\n".join(lines) + "\n"
