"""Reads `keep.toml`: which names and values are known to be generic."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from ghostgpu.transform.hardware.profiles import PROFILE
from ghostgpu.transform.hardware.tables import cards

_PLACEHOLDER = re.compile(r"<(\w+)>")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_VERSION = re.compile(r"v?\d{1,4}(?:\.\d{1,5}){1,2}(?![\d.])", re.ASCII)


class Rules:
    """Names, each with the form of its generic values."""

    def __init__(self, forms: dict[str, str]) -> None:
        self.exact: dict[str, str] = {}
        self._patterns: list[tuple[str, str, str]] = []
        self.form_of = lru_cache(4096)(self._form_of)
        for template, form in forms.items():
            for name in _alternatives(template):
                if "<" in name:
                    self._patterns.append((name.partition("<")[0], name, form))
                else:
                    self.exact[name] = form

    def _form_of(self, name: str) -> str | None:
        if name in self.exact:
            return self.exact[name]
        for prefix, template, form in self._patterns:
            fixed_ends = name.startswith(prefix) and name.endswith(template.rpartition(">")[2])
            if fixed_ends and _name_pattern(template).fullmatch(name):
                return form
        return None

    def __contains__(self, name: str) -> bool:
        return self.form_of(name) is not None


@cache
def table() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "keep.toml").read_text(encoding="utf-8"))


@cache
def rules(*sections: str) -> Rules:
    """The rows of sections such as `labels.hardware`, as one."""
    rows: dict[str, str] = {}
    for section in sections:
        group, _, part = section.partition(".")
        found: Any = table()[group][part] if part else table()[group]
        rows |= found if isinstance(found, dict) else dict.fromkeys(found, "private")
    return Rules(rows)


def labels() -> Rules:
    return rules("labels.hardware", "labels.topology", "labels.other")


def attributes() -> Rules:
    return rules("attributes.standard", "attributes.driver")


@lru_cache(4096)
def attribute_form(driver: str, name: str) -> str | None:
    domain, _, bare = name.rpartition("/")
    is_trusted = (domain or driver) in rules("names.drivers", "names.domains")
    return (attributes() if is_trusted else rules("attributes.standard")).form_of(bare)


def has_form(value: str, form: str) -> bool:
    return _form_pattern(form).fullmatch(value) is not None


def version_numbers(value: str) -> str | None:
    match = _VERSION.match(value)
    return match.group() if match else None


def _alternatives(template: str) -> list[str]:
    braces = _ALTERNATIVES.search(template)
    if not braces:
        return [template]
    before, after = template[: braces.start()], template[braces.end() :]
    return [name for part in braces[1].split(",") for name in _alternatives(before + part + after)]


def _expanded(pattern: str) -> str:
    def inline(placeholder: re.Match[str]) -> str:
        form: str = PROFILE if placeholder[1] == "profile" else table()["forms"][placeholder[1]]
        flags = "x" if form.startswith("(?x)") else ""
        return f"(?{flags}:{_expanded(form.removeprefix('(?x)'))})"

    return _PLACEHOLDER.sub(inline, pattern)


@cache
def _form_pattern(form: str) -> re.Pattern[str]:
    is_built_in = form in ("private", "identity", "version")
    return re.compile("(?!)" if is_built_in else _expanded(f"<{form}>"), re.ASCII)


@cache
def _name_pattern(template: str) -> re.Pattern[str]:
    return re.compile(_expanded(re.escape(template)), re.ASCII)


@cache
def _card_words() -> set[str]:
    names = (name for card in cards().values() for name in (card.id, *card.products))
    return {word for name in names for word in re.findall(r"[a-z0-9]+", name.lower())}


def is_card_pattern(text: str) -> bool:
    """Whether it is only words of public card names, and the signs of a regular expression."""
    words = re.split(r"[-_ ^$.*+?|()]+", text.lower().replace("(?i)", ""))
    return text.isascii() and all(
        not word or word in _card_words() or has_form(word, "model_word") for word in words
    )
