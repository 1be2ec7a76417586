"""The commands that a report prints. Each is a list of arguments until then, and none is run."""

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple


class Kubectl(NamedTuple):
    """`body` is its standard input, and `output` the file that it writes."""

    arguments: tuple[str, ...]
    body: str = ""
    output: str = ""
    is_cleanup: bool = False


def kubectl(*arguments: str) -> Kubectl:
    return Kubectl(arguments)


def dump_command(*more_kinds: str) -> Kubectl:
    kinds = ",".join(["nodes,pods,jobs,replicasets,daemonsets,events", *more_kinds])
    return Kubectl(("get", kinds, "-A", "-o", "json"), output="dump.json")


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def spelled(steps: Sequence[Kubectl]) -> str | None:
    line = ""
    for step in steps:
        if line:
            line += "; " if step.is_cleanup else " && "
        if step.body:
            line += f"echo {shlex.quote(step.body)} | "
        line += shlex.join(["kubectl", *step.arguments])
        if step.output:
            line += f" > {shlex.quote(step.output)}"
    return line or None
