"""The result of `why`, for a terminal and for an issue."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ghostgpu.render.reports.text import alias_line, markdown, wrapped
from ghostgpu.snapshot.errors import printable
from ghostgpu.snapshot.wording import counted, some
from ghostgpu.transform.causes.answers import Cause, Fix, Stuck, Why

_GROUPS_SHOWN = 6
_CAUSES_SHOWN = _FIXES_SHOWN = 3
_STATES = {
    "pending": "Pending",
    "asked": "would be stuck",
    "unmade": "not made",
    "rejected": "rejected",
    "starting": "not started",
}
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


class Group(NamedTuple):
    """Workloads that have the same first cause. The first speaks for them all."""

    members: list[Stuck]

    @property
    def title(self) -> str:
        first, counts = self.members[0], Counter[str]()
        for each in self.members:
            counts.update(each.counts)
        more = f" and {counted(len(self.members) - 1, 'more workload')}" * (len(self.members) > 1)
        states = ", ".join(f"{counted(n, 'pod')} {_STATES[state]}" for state, n in counts.items())
        age = max(each.age_seconds or 0 for each in self.members)
        waited = next((f"{age // size} {unit}" for size, unit in _UNITS if age >= size), "")
        waited = waited and f"{', the oldest' * bool(more)} for {waited}"
        return f"{workload_name(first)}{more}: {states}{waited}"

    @property
    def others(self) -> str:
        return some(list(map(workload_name, self.members[1:])), 3)


def workload_name(stuck: Stuck) -> str:
    return f"{stuck.namespace}/{stuck.kind} {stuck.name}"


def cause_text(cause: Cause) -> str:
    basis = "" if cause.basis == "observed" else f", {cause.basis}"
    return f"{cause.summary} [{cause.code}{basis}]"


def steps(stuck: Stuck) -> list[tuple[str, str, Fix]]:
    """The first step, and the fixes that can be tried, each with a label and its text."""
    shown = stuck.fixes[:1] + [fix for fix in stuck.fixes[1:] if fix.changes]
    return [
        ("Fix" if fix.changes else "Next", fix.summary + _mark(fix), fix)
        for fix in sorted(shown, key=lambda fix: fix.verified is False)[:_FIXES_SHOWN]
    ]


def _mark(fix: Fix) -> str:
    if fix.trial:
        verdict = "not verified" if fix.verified is None else "tried, and does not work"
        return f" [{verdict}: {fix.trial}]"
    return " [verified]" * bool(fix.verified)


def groups(why: Why) -> tuple[list[Group], list[str]]:
    """The largest, and a line for each code among the rest."""
    alike: dict[tuple[str, str], list[Stuck]] = {}
    for each in why.stuck:
        alike.setdefault((each.causes[0].code, each.causes[0].summary), []).append(each)
    ranked = sorted(
        alike.values(), key=lambda members: -sum(sum(m.counts.values()) for m in members)
    )
    # Each code gets its turn before any has a second.
    seen: Counter[str] = Counter()

    def turn(members: list[Stuck]) -> int:
        seen[members[0].causes[0].code] += 1
        return seen[members[0].causes[0].code]

    ordered = sorted(ranked, key=turn)
    shown = max(_GROUPS_SHOWN, len(seen))
    rest: dict[str, list[Stuck]] = {}
    for members in ordered[shown:]:
        rest.setdefault(members[0].causes[0].code, []).extend(members)
    lines = [
        f"{counted(len(members), 'more workload')} for {code}: "
        + some(list(map(workload_name, members)), 2)
        for code, members in rest.items()
    ]
    return list(map(Group, ordered[:shown])), lines


def headline(why: Why) -> str:
    if not why.has_workloads:
        return "The input shows no workloads, so it does not say whether anything is stuck."
    if not why.stuck:
        codes = {each.code for each in why.findings}
        if "name-unmatched" in codes:
            return (
                "The input does not show what was named, so it does not say whether that is stuck."
            )
        return f"Nothing {'that was named ' * ('narrowed' in codes)}is stuck."
    return f"{counted(len(why.stuck), 'workload')} {'is' if len(why.stuck) == 1 else 'are'} stuck."


def offline_lines(why: Why) -> list[str]:
    return [
        f"{counted(each.cards, 'card')} on {some(each.nodes, 2)}: {each.reason}"
        for each in why.offline
    ]


def table(why: Why) -> str:
    shown, rest = groups(why)
    lines = [line for group in shown for line in (*_group(group), "")]
    lines += (line for text in rest for line in wrapped("", text))
    lines += ["Narrow the answer with -n or --only to see those.", ""] * bool(rest)
    lines.append(headline(why))
    if offline := sum(each.cards for each in why.offline):
        lines[-1] += f" {counted(offline, 'card')} {'is' if offline == 1 else 'are'} offline:"
        lines += (line for text in offline_lines(why)[:4] for line in wrapped("  ", text))
    if why.aliases and any(fix.command for g in shown for *_, fix in steps(g.members[0])):
        lines.append(
            "These commands name aliases. Use --private or `translate` before you run one."
        )
    return "\n".join(lines + alias_line(why.aliases) * bool(why.stuck or why.offline)) + "\n"


def _group(group: Group) -> Iterator[str]:
    first = group.members[0]
    yield from wrapped("", group.title)
    for place, cause in enumerate(first.causes[:_CAUSES_SHOWN]):
        yield from wrapped("  Also   " if place else "  Cause  ", cause_text(cause))
    for text in (
        first.said[:2]
        if first.causes[0].basis != "observed" or first.causes[0].code == "unknown"
        else ()
    ):
        yield from () if text.rstrip(".") in first.causes[0].summary else wrapped("  Said   ", text)
    yield from wrapped("  Same   ", group.others)
    for label, text, fix in steps(first):
        yield from wrapped(f"  {label:<7}", text)
        # A command is never wrapped, so that it can be copied.
        yield from [f"         {printable(fix.command)}"] * bool(fix.command)


def issue_comment(why: Why) -> str:
    shown, rest = groups(why)
    lines = [f"## {headline(why).rstrip('.')}", ""]
    for group in shown:
        first = group.members[0]
        lines += [f"### {markdown(group.title)}", ""]
        for place, cause in enumerate(first.causes):
            label = "Also" if place else "Cause"
            lines.append(
                f"- **{label}** (`{cause.code}`, {cause.basis}): {markdown(cause.summary)}"
            )
        lines += (f"- **The cluster said:** {markdown(text)}" for text in first.said[:3])
        lines += [f"- **The same:** {markdown(group.others)}"] * bool(group.others)
        for label, text, fix in steps(first):
            lines.append(f"- **{label}:** {markdown(text)}")
            lines += ["", f"      {printable(fix.command)}", ""] * bool(fix.command)
        lines.append("")
    for title, texts in (
        ("More", rest),
        ("Cards that are offline", offline_lines(why)),
        (
            "Not seen, or not sure",
            [each.message for each in why.findings if each.code != "kinds-ignored"],
        ),
    ):
        lines += [f"### {title}", "", *(f"- {markdown(text)}" for text in texts), ""] * bool(texts)
    return "\n".join(lines + alias_line(why.aliases)).rstrip() + "\n"
