"""Pods and what surrounds them, cut to what a scheduler reads before anything is stored."""
