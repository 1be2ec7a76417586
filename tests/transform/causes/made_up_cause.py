"""A whole cause in one file, as a contributor would write it."""

from ghostgpu.transform.causes.rule import Explanation, rule


@rule("full-moon", gate="scheduler", advice="Wait a fortnight.", explains={"cards-held"})
def full_moon(subject, case):
    """It is labelled as a werewolf."""
    if "werewolf" in subject.pod.labels:
        command = subject.on_pod("label", "werewolf-")
        yield Explanation(f"{subject.pod.name} is not itself tonight.", command=command)
