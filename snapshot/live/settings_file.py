"""kubectl's own files, which are JSON or the first document of some YAML."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ghostgpu.snapshot.errors import GhostgpuError


def read_settings(path: Path, what: str, advice: str) -> dict[str, Any]:
    # Causes are cut off with `from None`: a parser's message quotes the line, token and all.
    try:
        settings = _parsed(path.read_bytes()) or {}
    except OSError as error:
        raise GhostgpuError(f"cannot read the {what} {path}: {error.strerror}.", advice) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise GhostgpuError(f"the {what} {path} is not valid YAML{where}.", advice) from None
    if not isinstance(settings, dict):
        raise GhostgpuError(f"{path} is not a {what}.", advice)
    return settings


def _parsed(content: bytes) -> Any:
    # JSON may be indented with tabs, which YAML forbids.
    with suppress(ValueError):
        return json.loads(content)
    return next(filter(None, yaml.safe_load_all(content)), None)
