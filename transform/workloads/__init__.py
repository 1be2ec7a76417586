"""Pods as questions: what the source said of them, and what else they need."""
