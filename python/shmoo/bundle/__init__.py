"""Reproducers that a stranger can run with no shmoo."""
