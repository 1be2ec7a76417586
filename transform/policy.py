"""Decides, once per distinct name and value, whether it is kept, trimmed, aliased or dropped."""

import fnmatch
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from msgspec.structs import astuple

from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform import keep_list
from ghostgpu.transform.aliases import Aliases
from ghostgpu.transform.keep_list import has_form, rules, version_numbers
from ghostgpu.transform.objects import Attribute, Capacity, Taint

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute", "None")
_SEMVER = re.compile(r"\d+\.\d+\.\d+")

Pair = tuple[str, str]


class Policy:
    """The keep list, the user's `--keep` globs, and the aliases for everything else.

    A method returns None for what is dropped, and `gaps` counts the distinct things dropped
    for being illegal. With `exact`, what would be trimmed is aliased instead, so that two inputs
    still differ after redaction if they did before.
    """

    def __init__(self, aliases: Aliases, keep: Sequence[str], *, exact: bool = False) -> None:
        self.alias = aliases
        self.exact = exact
        self.gaps: Counter[tuple[str, str]] = Counter()
        self._globs = re.compile("|".join(map(fnmatch.translate, keep)) or r"(?!)")
        self.label = cache(self._label)
        self.taint = cache(self._taint)
        self.resource = cache(self._resource)
        self.info = cache(self._info)
        self.driver = cache(self._driver)
        self.device_name = cache(self._device_name)
        self.counter = cache(lambda driver: cache(lambda pair: self._counter(driver, pair)))
        self.capacity = cache(lambda driver: cache(lambda pair: self._capacity(driver, pair)))
        self.attribute = cache(lambda driver: cache(lambda pair: self._attribute(driver, pair)))

    def is_kept(self, name: str) -> bool:
        return self._globs.match(name) is not None

    def malformed(self) -> None:
        self.gaps["field-dropped", ""] += 1

    def name(self, section: str, kind: str, name: str) -> str:
        return name if name in rules(section) or self.is_kept(name) else self.alias(kind, name)

    def value(self, form: str | None, value: str) -> str:
        if form == "version":
            numbers = version_numbers(value)
            if numbers == value or (numbers and not self.exact):
                return numbers
            form = "version_part"
        return (
            value if not value or (form and has_form(value, form)) else self.alias("value", value)
        )

    def key(self, key: str) -> str:
        is_known = key in keep_list.labels() or key in rules("taints", "names.resources")
        return key if is_known or self.is_kept(key) else self.alias("key", key)

    def _label(self, pair: Pair) -> Pair | None:
        key, value = pair
        if self.is_kept(key):
            return pair
        if key in rules("names.dropped_labels"):
            return None
        return self.key(key), self.value(keep_list.labels().form_of(key), value)

    def _taint(self, taint: Taint) -> Taint | None:
        if taint.effect not in _EFFECTS or not taint.key:
            self.malformed()
            return None
        if self.is_kept(taint.key):
            return taint
        form = rules("taints").form_of(taint.key) or keep_list.labels().form_of(taint.key)
        return Taint(self.key(taint.key), self.value(form, taint.value), taint.effect)

    def _resource(self, pair: Pair) -> Pair | None:
        name, quantity = pair
        if (value := parse_quantity(quantity)) is None:
            self.malformed()
            return None
        safe = self.name("names.resources", "resource", name)
        # An alias is an extended resource, and those must be whole.
        is_fraction = "/" in safe and value.denominator != 1
        return safe, str(math.ceil(value)) if is_fraction else quantity

    def _info(self, pair: Pair) -> Pair | None:
        key, value = pair
        if key in ("architecture", "operatingSystem"):
            return pair if has_form(value, "os" if key != "architecture" else key) else None
        runtime, scheme, version = value.rpartition("://")
        numbers = version_numbers(version)
        # kwok pastes these into YAML unquoted, where `6.1` would read as a number.
        if not numbers or numbers.count(".") < 2 or (scheme and not has_form(runtime, "runtime")):
            return None
        return key, runtime + scheme + numbers

    def _driver(self, driver: str) -> str:
        return self.name("names.drivers", "domain", driver)

    def _device_name(self, driver: str, name: str) -> str:
        return (
            name
            if self.is_kept(driver) or name in rules("names.devices")
            else self.alias("device", name)
        )

    def _is_kept_on_device(self, driver: str, name: str) -> bool:
        return self.is_kept(name) or self.is_kept(name if "/" in name else f"{driver}/{name}")

    def _qualified(self, name: str, rename: Callable[[str], str]) -> str:
        domain, slash, bare = name.rpartition("/")
        if slash and domain not in rules("names.domains"):
            domain = self.driver(domain)
        return domain + slash + rename(bare)

    def _counter(self, driver: str, pair: tuple[str, Capacity]) -> tuple[str, Capacity] | None:
        name, capacity = pair
        if not self._is_legal(capacity):
            return None
        is_generic = self.is_kept(driver) or name in rules("names.capacities")
        return name if is_generic else self.alias("counter", name), capacity

    def capacity_name(self, driver: str, name: str) -> str:
        if self._is_kept_on_device(driver, name):
            return name
        return self._qualified(name, lambda bare: self.name("names.capacities", "capacity", bare))

    def _capacity(self, driver: str, pair: tuple[str, Capacity]) -> tuple[str, Capacity] | None:
        return (self.capacity_name(driver, pair[0]), pair[1]) if self._is_legal(pair[1]) else None

    def _is_legal(self, capacity: Capacity) -> bool:
        quantities: list[str | None] = [capacity.value]
        if policy := capacity.request_policy:
            quantities += [policy.default, *policy.valid_values]
            quantities += astuple(policy.valid_range) if policy.valid_range else ()
        if any(parse_quantity(text) is None for text in quantities if text is not None):
            self.malformed()
            return False
        return True

    def _attribute(self, driver: str, pair: tuple[str, Attribute]) -> tuple[str, Attribute] | None:
        name, given = pair
        if self._is_kept_on_device(driver, name):
            return pair
        versions = [given.version] if given.version is not None else list(given.versions or ())
        numbers = [version_numbers(version) or "" for version in versions]
        is_single = sum(part is not None for part in astuple(given)) == 1
        if not is_single or not all(map(_SEMVER.fullmatch, numbers)):
            self.malformed()
            return None

        bare = name.rpartition("/")[2]
        is_trusted = driver in rules("names.drivers")
        form = (keep_list.attributes() if is_trusted else rules("attributes.standard")).form_of(
            bare
        )
        safe_name = self._qualified(name, lambda _: bare if form else self.alias("attribute", bare))

        def text(value: str) -> str:
            is_local = bare == "nvlinkDomain" and has_form(value, "local_domain")
            return value if is_local else self.value(form, value)

        def integer(value: int) -> int:
            is_generic = form == "int" or bare == "nvlinkDomain"
            return value if is_generic else int(self.alias("integer", str(value)))

        if self.exact and numbers != versions:
            return safe_name, Attribute(string=self.alias("value", given.text))
        return safe_name, Attribute(
            string=None if given.string is None else text(given.string),
            integer=None if given.integer is None else integer(given.integer),
            boolean=given.boolean,
            version=numbers[0] if given.version else None,
            strings=given.strings and tuple(map(text, given.strings)),
            ints=given.ints and tuple(map(integer, given.ints)),
            bools=given.bools,
            versions=given.versions and tuple(numbers),
        )
