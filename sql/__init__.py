"""The reasoning: one relation per file, in layers. `ghostgpu.transform` runs it."""
