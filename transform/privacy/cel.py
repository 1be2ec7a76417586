"""Screens a DeviceClass expression token by token. It is never parsed or rewritten."""

import re
from collections.abc import Callable

from ghostgpu.transform.hardware.matching import listed_spelling
from ghostgpu.transform.hardware.tables import cards
from ghostgpu.transform.privacy import keep_list
from ghostgpu.transform.privacy.keep_list import has_form, rules

_TOKEN = re.compile(
    r"""'(?P<single>[^'\\\n]*)'|"(?P<double>[^"\\\n]*)"|(?P<word>[A-Za-z_]\w*)"""
    r"|\d{1,6}(?![\w.])|[-+*%<>=!&|?:.,()\[\]\s]|(?P<other>.)",
    re.ASCII | re.DOTALL,
)


def is_generic(expression: str, products: set[str], is_kept: Callable[[str], bool]) -> bool:
    """`products` are the hardware names that the snapshot shows anyway."""
    settings = keep_list.table()["cel"]
    words = settings["words"].split()

    def is_name(text: str) -> bool:
        return text in keep_list.attributes() or text in rules("names.capacities") or is_kept(text)

    def is_literal(text: str) -> bool:
        return (
            is_name(text)
            or text in rules("names.drivers", "names.domains")
            or text in products
            or any(listed_spelling(card, text) for card in cards().values())
            or any(has_form(text, form) for form in settings["literals"])
        )

    for token in _TOKEN.finditer(expression):
        literal = token["single"] or token["double"]
        if token["other"] or (literal and not is_literal(literal)):
            return False
        if token["word"] and token["word"] not in words and not is_name(token["word"]):
            return False
    return True
