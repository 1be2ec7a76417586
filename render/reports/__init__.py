"""The formats of `inspect`, `query` and `diff`."""
