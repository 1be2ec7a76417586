"""YAML, read an object at a time and within limits.

PyYAML's own constructor turns `on`, `0755` and dates into other types and expands aliases without
bound, so values are built here from its parser's events.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ghostgpu.snapshot import limits
from ghostgpu.snapshot.dumps.text import DUMP_ADVICE, Document, MeteredText, not_objects, truncated
from ghostgpu.snapshot.errors import GhostgpuError

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}


def yaml_documents(text: MeteredText, advice: str = DUMP_ADVICE) -> Iterator[Document]:
    reader = _Reader(text, advice)
    while not isinstance(event := reader.next(), yaml.StreamEndEvent):
        if isinstance(event, yaml.MappingStartEvent):
            fields: dict[str, Any] = {}
            yield Document(fields, reader.members(fields))
            # kubectl writes a list's kind last, which is the only sign that YAML was cut short.
            if fields.keys() == {"apiVersion", "items"}:
                raise truncated()
            text.end_object()
        elif isinstance(event, yaml.SequenceStartEvent):
            yield Document({}, reader.elements())
        elif isinstance(event, yaml.ScalarEvent) and event.value:
            raise not_objects()


class _Reader:
    def __init__(self, text: MeteredText, advice: str) -> None:
        self._text = text
        self._advice = advice
        self._parser: Any = Loader(text)  # type: ignore[arg-type]
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._weight = 0
        self._aliased_weight = 0

    def next(self) -> Any:
        try:
            return self._parser.get_event()
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):
                raise limits.too_deep() from error
            if "end of stream" in str(error.problem):
                raise truncated() from error
            raise self._invalid(str(error.problem), error.problem_mark) from error
        except yaml.YAMLError as error:
            raise GhostgpuError("it is not JSON, YAML or a snapshot.", self._advice) from error

    def _invalid(self, problem: str, mark: Any) -> GhostgpuError:
        line = self._text.lines_before + mark.line + 1
        return GhostgpuError(
            f"it is not valid YAML, or is truncated: line {line}: {problem}.", self._advice
        )

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := self.next(), yaml.CollectionEndEvent):
            yield event

    def _keys(self) -> Iterator[Any]:
        seen = set()
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._invalid("a key is not text", key.start_mark)
            if key.value in seen and key.value != "<<":
                raise self._invalid(
                    "a key is repeated, so a `-` or `---` may be missing", key.start_mark
                )
            seen.add(key.value)
            yield key

    def elements(self) -> Iterator[Any]:
        for event in self._until_end():
            yield self._value(event, 1)
            self._text.end_object()

    def members(self, fields: dict[str, Any]) -> Iterator[Any]:
        for key in self._keys():
            event = self.next()
            if key.value == "items" and isinstance(event, yaml.SequenceStartEvent):
                fields["items"] = []
                yield from self.elements()
            else:
                self._assign(fields, key, self._value(event, 1))

    def _assign(self, mapping: dict[str, Any], key: Any, value: Any) -> None:
        if key.value != "<<":
            mapping[key.value] = value
            return
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise self._invalid("<< takes a mapping", key.start_mark)
            mapping.update(merged | mapping)

    def _value(self, event: Any, depth: int) -> Any:
        if depth > limits.NESTING:
            raise limits.too_deep()
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        weight_before = self._weight
        self._weight += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            # A long scalar weighs as several values, so that aliases cannot multiply it freely.
            self._weight += len(event.value) // 16
            value = _plain(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = {}
            for key in self._keys():
                self._weight += len(key.value) // 16
                self._assign(value, key, self._value(self.next(), depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._weight - weight_before
        return value

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._invalid("an alias has no anchor before it", event.start_mark)
        value, weight = self._anchors[event.anchor]
        self._weight += weight
        self._aliased_weight += weight
        if self._aliased_weight > limits.YAML_ALIAS_VALUES:
            raise limits.exceeded(f"YAML aliases expand past {limits.YAML_ALIAS_VALUES:,} values")
        return value


def _plain(text: str) -> Any:
    return int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text, text)
