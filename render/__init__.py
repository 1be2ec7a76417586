"""Stage three: manifests and reports."""

from ghostgpu.render.options import RenderOptions
from ghostgpu.render.stage import Rendering, render, report

__all__ = ["RenderOptions", "Rendering", "render", "report"]
