"""From the text of a kubectl dump to Kubernetes objects."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from ghostgpu.snapshot.dumps.json_stream import json_documents
from ghostgpu.snapshot.dumps.text import DUMP_ADVICE, MeteredText, not_objects
from ghostgpu.snapshot.errors import GhostgpuError

_NOT_DUMPS = {
    r"Name: +\S+\s*\n(?:Roles|Namespace|Labels):": "`kubectl describe` output, made for people",
    r"NAME(?: +[A-Z(][-A-Z()]*)+ *\r?\n": "a kubectl table, which leaves out most fields",
    r"(?:[Ee]rror[: ]|No resources found|Unable to connect|The connection to|[EW]\d{4} \d\d:)": (
        "a message from kubectl, so the command that made it failed or its stderr was saved too"
    ),
    r"```": "wrapped in a Markdown code fence, whose first and last lines must be deleted",
    r"version https://git-lfs": "a Git LFS pointer, not the file itself",
    r"(?i:<!doctype html|<html)": "a web page, so its download probably failed",
}


def open_text(file: io.BufferedReader) -> tuple[MeteredText, str]:
    """The file as text in whichever Unicode encoding it has, and how it begins."""
    head = file.peek(4096)[:4096]
    encoding = json.detect_encoding(head)
    text = io.TextIOWrapper(file, encoding)
    return MeteredText(text), head.decode(encoding, errors="ignore").lstrip()


def dump_objects(file: io.BufferedReader) -> Iterator[dict[str, Any]]:
    """Every object in the dump, with its `kind` and `apiVersion` filled in."""
    text, head = open_text(file)
    for pattern, what in _NOT_DUMPS.items():
        if re.match(pattern, head):
            raise GhostgpuError(f"it is {what}.", DUMP_ADVICE)
    if re.match(r'\[|\{\s*("|\}|$)', head):
        documents = json_documents(text)
    else:
        from ghostgpu.snapshot.dumps.yaml_stream import yaml_documents

        documents = yaml_documents(text)

    is_empty = True
    for document in documents:
        is_empty = False
        awaiting_kind = []
        for item in document.items:
            # A typed list whose keys were sorted names its kind only after its items.
            is_bare = isinstance(item, dict) and "kind" not in item and "metadata" in item
            if is_bare and "items" in document.fields and "kind" not in document.fields:
                awaiting_kind.append(item)
            else:
                yield from _flatten(item, document.fields)
        for item in awaiting_kind:
            yield from _flatten(item, document.fields)
        if document.fields and "items" not in document.fields:
            yield from _flatten(document.fields, {})
    if is_empty:
        raise GhostgpuError("it is empty.", DUMP_ADVICE)


def _flatten(value: Any, enclosing: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict):
        raise not_objects()
    if isinstance(value.get("items"), list):
        for item in value["items"]:
            yield from _flatten(item, value)
        return
    kind = value.get("kind") or str(enclosing.get("kind", "")).removesuffix("List")
    if not kind or not isinstance(kind, str):
        raise not_objects()
    api_version = value.get("apiVersion") or enclosing.get("apiVersion") or ""
    yield value | {"apiVersion": str(api_version), "kind": kind}
