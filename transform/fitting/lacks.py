"""What a node lacks for a pod, in words. `sql/fit/fit_obstacles.sql` gives a code and its names."""

from collections.abc import Sequence

_TEXTS = {
    "cordon": "uncordoning",
    "taint": "a toleration for {0}",
    "volume": "access to its volume",
    "empty-term": "a term of node affinity that is not empty",
    "name": "a name that the pod asks for",
    "In": "the label {0}={values}",
    "Exists": "the label {0}",
    "Gt": "a label {0} > {values}",
    "Lt": "a label {0} < {values}",
    "NotIn": "the removal of its label {0}",
    "DoesNotExist": "the removal of its label {0}",
    "port": "a free host port {0}",
    "pod-slot": "a pod slot",
    "resource": "enough {0}",
    "share": "a share of a card",
}


def lack_text(lack: Sequence[str]) -> str:
    code, *names = lack
    return _TEXTS[code].format(*names, values=" or ".join(names[1:]))
