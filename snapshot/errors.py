class GhostgpuError(Exception):
    """An expected failure: what went wrong, then the way out."""

    def __init__(self, cause: str, advice: str = "") -> None:
        """The cause is one line, whatever a name in it holds."""
        self.parts = printable(cause), advice
        super().__init__("\n\n".join(filter(None, self.parts)))

    def within(self, subject: str) -> "GhostgpuError":
        return type(self)(f"{subject}: {self.parts[0]}", self.parts[1])


class MisuseError(GhostgpuError):
    """The options make no sense, whatever the input."""


class OtherContentError(GhostgpuError):
    """A file shows no sign of holding what ghostgpu reads, so in a bundle it is passed over."""


def unredactable(cause: str) -> GhostgpuError:
    return GhostgpuError(
        f"cannot redact: {cause}. Nothing was written.",
        "This is a fault in ghostgpu. Please report this message, without the input.",
    )


def printable(value: object, *, multiline: bool = False) -> str:
    """With control and bidirectional characters spelled out, so that a terminal obeys none."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        character
        if character.isprintable() or (multiline and character == "\n")
        else ascii(character)[1:-1]
        for character in text
    )
