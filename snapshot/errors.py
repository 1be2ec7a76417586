class GhostgpuError(Exception):
    """An expected failure: what went wrong, then the way out."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}\n\n{advice}" if advice else cause)


class MisuseError(GhostgpuError):
    """The options make no sense, whatever the input."""
