"""The names that the user asks to keep."""

import fnmatch
import re
from collections.abc import Iterable

from ghostgpu.snapshot.arguments import strings


class Globs:
    def __init__(self, globs: str | Iterable[str] = (), *, is_private: bool = False) -> None:
        """With `is_private`, messages and cards' ids are kept too. That is never for a file."""
        self.is_private = is_private
        self.globs = sorted(set(strings(globs)))
        self._pattern = re.compile("|".join(map(fnmatch.translate, self.globs)) or r"(?!)")
        self._matched: set[str] = set()

    def __contains__(self, name: str) -> bool:
        if is_match := self._pattern.match(name) is not None:
            self._matched.add(name)
        return is_match

    def unmatched(self) -> list[str]:
        return [glob for glob in self.globs if not fnmatch.filter(self._matched, glob)]

    def has_on_device(self, driver: str, name: str) -> bool:
        if not self.globs:
            return False
        return name in self or (name if "/" in name else f"{driver}/{name}") in self
