"""Finds the pod templates of a workload, and their counts, by `frameworks.toml`."""

import math
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ghostgpu.snapshot.workloads.validation import refused

Item = dict[str, Any]
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "priorityClassName", "schedulerName")
_INLINED = (*_PLACEMENT, "runtimeClassName", "topologySpreadConstraints", "volumes")


class _Count(msgspec.Struct):
    at: str
    default: int = 1
    least: str = ""
    most: str = ""
    less: int = 0
    floor: int = 0


class _Place(msgspec.Struct):
    each: str = ""
    name: str = ""
    template: str = ""
    otherwise: str = ""
    inline: list[str] = []
    resources: list[str] = []
    counts: list[_Count] = []


class Framework(msgspec.Struct):
    """`elsewhere` holds more of its pods' specs. If it `is_stepwise`, its pods take turns."""

    group: str = ""
    like: str = ""
    within: str = ""
    scheduler: str = ""
    elsewhere: str = ""
    is_stepwise: bool = False
    roles: list[_Place] = []


class Role(NamedTuple):
    """`path` is that of the template, or empty where one had to be put together."""

    name: str
    template: Item
    number: int
    path: str


@cache
def _table() -> dict[str, Framework]:
    text = (files(__package__) / "frameworks.toml").read_text(encoding="utf-8")
    table = msgspec.convert(tomllib.loads(text), dict[str, Framework])
    return {k: replace(table[f.like], within=f.within) if f.like else f for k, f in table.items()}


def framework_of(item: Item) -> Framework | None:
    """A namesake in another group is taken for the known kind, if it has that kind's templates."""
    kind, group = item["kind"], item["apiVersion"].rpartition("/")[0]
    found = _table().get(f"{kind}.{group}") or _table().get(kind)
    is_namesake = found and group not in ("", found.group) and not any(roles(item, found, kind))
    return None if is_namesake else found


def part(value: object, path: str) -> Item:
    return next((found for _, found in _matches(value, path) if isinstance(found, dict)), {})


def _matches(value: object, path: str) -> Iterator[tuple[list[str], Any]]:
    step, _, rest = path.partition(".")
    if not step:
        yield [], value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if fnmatchcase(str(key), step) and child is not None:
                yield from (([str(key), *keys], found) for keys, found in _matches(child, rest))


def roles(item: Item, framework: Framework, what: str) -> Iterator[Role]:
    root = ".".join(filter(None, ["spec", framework.within]))
    spec = part(item, root)
    for place in framework.roles:
        for keys, found in _matches(spec, place.each):
            template, path = _template(place, spec, found)
            if template is not None:
                name = place.name or (keys and _name_of(found, keys[-1])) or ""
                number = math.prod(_number(count, spec, found, what) for count in place.counts)
                yield Role(name, template, number, path and ".".join([root, *keys, path]))


def _name_of(found: Item, key: str) -> str:
    return str(found.get("name") or found.get("groupName") or key).lower()


def _template(place: _Place, spec: Item, found: object) -> tuple[Item | None, str]:
    for path in filter(None, (place.template, place.otherwise)):
        if template := part(found, path):
            return template, path
    sizes = [each for path in place.resources for _, each in _matches(found, path)]
    layers = [spec if path == "/" else part(found, path) for path in place.inline]
    inlined = {key: layer[key] for layer in layers for key in _INLINED if key in layer}
    containers = [{"resources": each} for each in sizes]
    return {"spec": inlined | {"containers": containers}} if sizes else None, ""


def _number(count: _Count, spec: Item, found: object, what: str) -> int:
    def read(path: str) -> int | None:
        for keys, value in _matches(spec if path[0] == "/" else found, path.lstrip("/")):
            text = str(value)
            if not (text.isascii() and text.isdecimal() and len(text) < 12):
                raise refused(what, f"{keys[-1]} {text[:40]}", "is not a count")
            return int(text)
        return None

    number = count.default if (given := read(count.at)) is None else given
    if count.least:
        number = max(number, read(count.least) or 0)
    if count.most and (most := read(count.most)) is not None:
        number = min(number, most)
    return max(number - count.less, count.floor)


def guessed_roles(value: object, keys: tuple[str, ...] = ()) -> Iterator[Role]:
    """In a kind that is not known: every template that holds containers, times its `replicas`."""
    for [key], child in _matches(value, "*"):
        if key == "status" and not keys:
            continue
        if not isinstance(part(child, "spec").get("containers"), list):
            yield from guessed_roles(child, (*keys, key))
            continue
        sizes = (str(part(value, "").get(each)) for each in ("replicas", "parallelism"))
        number = next((int(text) for text in sizes if text.isdecimal() and len(text) < 12), 1)
        name = _name_of(part(value, ""), keys[-1]) if len(keys) > 1 else ""
        yield Role(name, child, number, ".".join([*keys, key]))
