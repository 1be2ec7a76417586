"""Redaction: what is kept, what is aliased, and the account of what is left."""
