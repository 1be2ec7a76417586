"""Kueue's, Volcano's and KAI's arithmetic. Tests hold each to the real program."""
