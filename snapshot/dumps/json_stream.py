"""JSON dumps, read an object at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ghostgpu.snapshot.dumps.text import DUMP_ADVICE, Document, MeteredText, not_objects, truncated
from ghostgpu.snapshot.errors import GhostgpuError

_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_LAST_TOKEN = re.compile(r"[-+.\w\\]{0,12}\s*")
_decode = json.JSONDecoder().raw_decode


def json_documents(text: MeteredText) -> Iterator[Document]:
    scanner = _Scanner(text)
    while opening := scanner.peek():
        document = Document()
        if opening == "[":
            document.items = scanner.elements()
        elif opening == "{":
            document.items = scanner.members(document.fields)
        else:
            raise scanner.invalid("text follows the JSON", scanner.position)
        yield document
        text.end_object()


class _Scanner:
    def __init__(self, text: MeteredText) -> None:
        self._text = text
        self._buffer = ""
        self._lines_passed = text.lines_before
        self.position = 0

    def _refill(self) -> bool:
        chunk = self._text.read(_CHUNK)
        if chunk:
            self._lines_passed += self._buffer.count("\n", 0, self.position)
            self._buffer, self.position = self._buffer[self.position :] + chunk, 0
        return bool(chunk)

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._buffer, self.position)):
            self.position = len(self._buffer)
            if not self._refill():
                return ""
        self.position = found.start()
        return found.group()

    def _take(self, expected: str) -> str:
        character = self.peek()
        if not character:
            raise truncated()
        if character not in expected:
            raise self.invalid(f"expected {' or '.join(expected)}", self.position)
        self.position += 1
        return character

    def _value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self.position)
            except json.JSONDecodeError as error:
                may_go_on = _LAST_TOKEN.fullmatch(self._buffer, error.pos)
                if not may_go_on and not error.msg.startswith("Unterminated string"):
                    raise self.invalid(error.msg, error.pos) from error
                if not self._refill():
                    raise truncated() from error
            except ValueError as error:
                raise self.invalid("a number is too long", self.position) from error
            else:
                # A number that touches the end of the buffer may go on in the next chunk.
                if end < len(self._buffer) or not self._refill():
                    self.position = end
                    return value

    def _entries(self, brackets: str) -> Iterator[None]:
        self._take(brackets[0])
        if self.peek() == brackets[1]:
            self.position += 1
            return
        yield
        while self._take("," + brackets[1]) == ",":
            yield

    def elements(self) -> Iterator[Any]:
        for _ in self._entries("[]"):
            yield self._value()
            self._text.end_object()

    def members(self, fields: dict[str, Any]) -> Iterator[Any]:
        for _ in self._entries("{}"):
            key = self._value()
            if not isinstance(key, str):
                raise not_objects()
            self._take(":")
            if key == "items" and self.peek() == "[":
                fields[key] = []
                yield from self.elements()
            else:
                fields[key] = self._value()

    def invalid(self, problem: str, position: int) -> GhostgpuError:
        before = self._buffer[: position + 1]
        if comma := re.search(r",\s*[]}]\Z", before[-1000:]):
            problem, position = "a comma has nothing after it", len(before) - len(comma[0])
        line = self._lines_passed + self._buffer.count("\n", 0, position) + 1
        return GhostgpuError(f"it is not valid JSON: line {line}: {problem}.", DUMP_ADVICE)
