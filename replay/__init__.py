"""Runs the real programs on a copy of a case, on a control plane of its own."""

from ghostgpu.replay.stage import replay, up

__all__ = ["replay", "up"]
