"""Asks a real kube-scheduler, on a control plane that is started for the purpose."""

from ghostgpu.replay.stage import replay

__all__ = ["replay"]
