"""Pool descriptions, and `synth`."""
