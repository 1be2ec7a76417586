"""Bounds on input, far above real use, so that a hostile file fails fast."""

from ghostgpu.snapshot.errors import GhostgpuError

MIB = 1 << 20
TOTAL_BYTES = 8192 * MIB
OBJECT_BYTES = 16 * MIB
BUFFERED_BYTES = 256 * MIB
COMPRESSION_RATIO = 400
RATIO_APPLIES_FROM = 32 * MIB
NESTING = 100
ARCHIVE_DEPTH = 3
ARCHIVE_FILES = 10_000
YAML_ALIAS_VALUES = 1_000_000

_TO_BRACES = bytes.maketrans(b"[]", b"{}")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))


class LimitError(GhostgpuError):
    pass


def exceeded(what: str) -> GhostgpuError:
    return LimitError(
        f"it is past a safety limit: {what}.",
        "No real cluster produces this. Ask the sender for a new `ghostgpu snapshot`.",
    )


def object_too_large() -> GhostgpuError:
    return exceeded(f"one object is larger than {OBJECT_BYTES // MIB} MiB")


def too_large() -> GhostgpuError:
    return exceeded(f"it decompresses to more than {TOTAL_BYTES // MIB} MiB")


def too_deep() -> GhostgpuError:
    return exceeded(f"it is nested more than {NESTING} levels deep")


def check_ratio(unpacked: int, packed: int) -> None:
    """Catches a bomb long before it reaches the total size."""
    if unpacked > max(RATIO_APPLIES_FROM, packed * COMPRESSION_RATIO):
        raise exceeded(f"it expands more than {COMPRESSION_RATIO} times")


def check_nesting(encoded_json: bytes) -> None:
    brackets = encoded_json.translate(_TO_BRACES, _NOT_BRACKETS)
    for _ in range(NESTING):
        brackets = brackets.replace(b"{}", b"")
        if b"{}" not in brackets:
            return
    raise too_deep()
