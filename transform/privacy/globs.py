"""The names that the user asks to keep."""

import fnmatch
import re
from collections.abc import Iterable

from ghostgpu.snapshot.arguments import strings
from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.format import Metadata


class Globs:
    def __init__(self, globs: str | Iterable[str] = ()) -> None:
        self.globs = sorted(set(strings(globs)))
        self._pattern = re.compile("|".join(map(fnmatch.translate, self.globs)) or r"(?!)")
        self._matched: set[str] = set()

    def __contains__(self, name: str) -> bool:
        if is_match := self._pattern.match(name) is not None:
            self._matched.add(name)
        return is_match

    def has_on_device(self, driver: str, name: str) -> bool:
        if not self.globs:
            return False
        return name in self or (name if "/" in name else f"{driver}/{name}") in self

    def findings(self, source: Metadata) -> list[Finding]:
        """What went amiss with the globs, once they have been tried on a file."""
        if source.redacted and set(self.globs) - set(source.keep):
            message = (
                "The input is already redacted, so --keep can restore nothing. "
                "Use the raw snapshot."
            )
            return [warning("keep-too-late", message)]
        if set(source.keep) - set(self.globs):
            message = (
                "The input was redacted with --keep. Pass the same globs to leave those names."
            )
            return [note("keep-not-repeated", message)]
        unused = sum(not fnmatch.filter(self._matched, glob) for glob in self.globs)
        if unused and not source.redacted:
            message = (
                f"{unused} --keep glob(s) match no name. A glob matches a whole name: 'a.io/*'."
            )
            return [note("keep-unmatched", message)]
        return []
