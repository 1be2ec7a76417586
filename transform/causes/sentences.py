"""Lists and amounts, as the rules put them into a sentence."""

from collections.abc import Iterable, Sequence

from ghostgpu.snapshot.wording import counted
from ghostgpu.transform.workloads.owners import Named

_NAMES_SHOWN = 3
MOST_OBJECTS = 200


def few(names: Sequence[str], total: int | None = None) -> str:
    """Only the first three of the `total` need be given."""
    more = (len(names) if total is None else total) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def nodes_text(names: Sequence[str], total: int) -> str:
    return names[0] if total == 1 else f"{counted(total, 'node')} ({few(names, total)})"


def pods_text(pods: Iterable[Named]) -> str:
    return few([f"{each.namespace}/{each.name}" for each in pods])


def joined(texts: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def plain(number: float) -> str:
    return f"{number:.2f}".rstrip("0").rstrip(".")


def amount_text(resource: str, number: int) -> str:
    if resource == "cpu":
        return plain(number / 1000)
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return f"{plain(number / (1 << 30))}Gi" if is_bytes else str(number)


def quantity_text(resource: str, number: int) -> str:
    return f"{amount_text(resource, number)} {resource}"


def objects(kind: str, namespace: str | None, names: Iterable[str]) -> list[Named]:
    return [Named(kind, namespace, name) for name in list(names)[:MOST_OBJECTS]]
