"""Decides, once per distinct name and value, whether it is kept, trimmed, aliased or dropped."""

import fnmatch
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeVar

from msgspec.structs import astuple

from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.cluster.objects import HOSTNAME, Attribute, Capacity, Node, Taint
from ghostgpu.transform.memo import EntryMemo
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.aliases import Aliases
from ghostgpu.transform.privacy.keep_list import has_form, rules, version_numbers

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute", "None")
_MACHINE = "nvidia.com/gpu.machine"
_SEMVER = re.compile(r"\d+\.\d+\.\d+")

_Value = TypeVar("_Value")
Entry = tuple[str, _Value] | None
_Decision = Callable[[_Value], Entry[_Value]]


class Policy:
    """The keep list, the user's `--keep` globs, and the aliases for everything else.

    An entry that is dropped becomes None, and `gaps` counts the distinct things dropped for being
    illegal. With `exact`, what would be trimmed is aliased instead, so that two inputs still differ
    after redaction if they did before.
    """

    def __init__(
        self, aliases: Aliases, keep: Sequence[str], nodes: list[Node], exact: bool
    ) -> None:
        self._hosts = {name for node in nodes for name in (node.name, node.name.partition(".")[0])}
        self.alias = aliases
        self.exact = exact
        self.gaps: Counter[tuple[str, str]] = Counter()
        self._globs = re.compile("|".join(map(fnmatch.translate, keep)) or r"(?!)")
        self.name = cache(self._name)
        self.taint = cache(self._taint)
        self.device_name = cache(self._device_name)
        self.labels = EntryMemo(self._label)
        self.resources = EntryMemo(lambda name: partial(self._resource, name))
        self.info = EntryMemo(lambda key: partial(self._info, key))
        self.counters = cache(lambda driver: EntryMemo(partial(self._counter, driver)))
        self.capacities = cache(lambda driver: EntryMemo(partial(self._capacity, driver)))
        self.attributes = cache(lambda driver: EntryMemo(partial(self._attribute, driver)))

    def is_kept(self, name: str) -> bool:
        if is_kept := self._globs.match(name) is not None:
            self.alias.kept.add(name)
        return is_kept

    def malformed(self) -> None:
        self.gaps["field-dropped", ""] += 1

    def value(self, form: str | None, value: str) -> str:
        if form == "version":
            numbers = version_numbers(value)
            if numbers == value or (numbers and not self.exact):
                return numbers
            form = "version_part"
        is_generic = not value or (form and has_form(value, form))
        return value if is_generic else self.alias("value", value)

    def key(self, key: str) -> str:
        is_known = key in keep_list.labels() or key in rules("taints", "names.resources")
        return key if is_known or self.is_kept(key) else self.alias("key", key)

    def driver(self, driver: str) -> str:
        return self.name("names.drivers", "domain", driver)

    def _name(self, section: str, kind: str, name: str) -> str:
        return name if self.is_kept(name) or name in rules(section) else self.alias(kind, name)

    def _label(self, key: str) -> _Decision[str]:
        if key == HOSTNAME or (key in rules("names.dropped_labels") and not self.is_kept(key)):
            return lambda _: None
        if self.is_kept(key):
            return lambda value: (key, value)
        safe_key, form = self.key(key), keep_list.labels().form_of(key)
        if key == _MACHINE:
            # A virtual machine's DMI name is sometimes its host name.
            return lambda name: (
                key,
                self.value(None if name.lower() in self._hosts else form, name),
            )
        return lambda value: (safe_key, self.value(form, value))

    def _taint(self, taint: Taint) -> Taint | None:
        if taint.effect not in _EFFECTS or not taint.key:
            self.malformed()
            return None
        if self.is_kept(taint.key):
            return taint
        form = rules("taints").form_of(taint.key) or keep_list.labels().form_of(taint.key)
        return Taint(self.key(taint.key), self.value(form, taint.value), taint.effect)

    def _resource(self, name: str, quantity: str) -> Entry[str]:
        if (value := parse_quantity(quantity)) is None:
            self.malformed()
            return None
        safe = self.name("names.resources", "resource", name)
        # An alias is an extended resource, and those must be whole.
        is_fraction = "/" in safe and value.denominator != 1
        return safe, str(math.ceil(value)) if is_fraction else quantity

    def _info(self, key: str, value: str) -> Entry[str]:
        if form := {"architecture": "architecture", "operatingSystem": "os"}.get(key):
            return (key, value) if has_form(value, form) else None
        runtime, scheme, version = value.rpartition("://")
        numbers = version_numbers(version)
        # kwok pastes these into YAML unquoted, where `6.1` would read as a number.
        if not numbers or numbers.count(".") < 2 or (scheme and not has_form(runtime, "runtime")):
            return None
        return key, runtime + scheme + numbers

    def _device_name(self, driver: str, name: str) -> str:
        is_generic = self.is_kept(driver) or name in rules("names.devices")
        return name if is_generic else self.alias("device", name)

    def _is_kept_on_device(self, driver: str, name: str) -> bool:
        return self.is_kept(name) or self.is_kept(name if "/" in name else f"{driver}/{name}")

    def _qualified(self, name: str, is_known: bool, kind: str) -> str:
        domain, slash, bare = name.rpartition("/")
        if slash and domain not in rules("names.domains"):
            domain = self.driver(domain)
        return domain + slash + (bare if is_known else self.alias(kind, bare))

    def _counter(self, driver: str, name: str) -> _Decision[Capacity]:
        is_generic = self.is_kept(driver) or name in rules("names.capacities")
        return self._if_legal(lambda: name if is_generic else self.alias("counter", name))

    def _capacity(self, driver: str, name: str) -> _Decision[Capacity]:
        if self._is_kept_on_device(driver, name):
            return self._if_legal(lambda: name)
        is_known = name.rpartition("/")[2] in rules("names.capacities")
        return self._if_legal(lambda: self._qualified(name, is_known, "capacity"))

    def _if_legal(self, safe_name: Callable[[], str]) -> _Decision[Capacity]:
        """The name is asked for last, so that what is dropped uses up no alias."""

        def decide(capacity: Capacity) -> Entry[Capacity]:
            quantities: list[str | None] = [capacity.value]
            if policy := capacity.request_policy:
                quantities += [policy.default, *policy.valid_values]
                quantities += astuple(policy.valid_range) if policy.valid_range else ()
            if any(parse_quantity(text) is None for text in quantities if text is not None):
                self.malformed()
                return None
            return safe_name(), capacity

        return decide

    def _attribute(self, driver: str, name: str) -> _Decision[Attribute]:
        if self._is_kept_on_device(driver, name):
            return lambda given: (name, given)
        domain, _, bare = name.rpartition("/")
        is_trusted = (domain or driver) in rules("names.drivers", "names.domains")
        form = (keep_list.attributes() if is_trusted else rules("attributes.standard")).form_of(
            bare
        )
        safe_name = cache(lambda: self._qualified(name, form is not None, "attribute"))

        def text(value: str) -> str:
            is_local = bare == "nvlinkDomain" and has_form(value, "local_domain")
            return value if is_local else self.value(form, value)

        def integer(value: int) -> int:
            is_generic = form == "int" or bare == "nvlinkDomain"
            return value if is_generic else int(self.alias("integer", str(value)))

        def decide(given: Attribute) -> Entry[Attribute]:
            parts = astuple(given)
            is_single = parts.count(None) == len(parts) - 1
            if is_single and given.string is not None:
                return safe_name(), Attribute(text(given.string))
            versions = (given.version,) if given.version is not None else given.versions or ()
            numbers = tuple(version_numbers(version) or "" for version in versions)
            if not is_single or not all(map(_SEMVER.fullmatch, numbers)):
                self.malformed()
                return None
            if self.exact and numbers != versions:
                return safe_name(), Attribute(self.alias("value", given.text))
            return safe_name(), Attribute(
                integer=None if given.integer is None else integer(given.integer),
                boolean=given.boolean,
                version=given.version and numbers[0],
                strings=given.strings and tuple(map(text, given.strings)),
                ints=given.ints and tuple(map(integer, given.ints)),
                bools=given.bools,
                versions=given.versions and numbers,
            )

        return decide
