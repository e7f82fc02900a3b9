"""Decides what happens to a pod or Job. It is pure, and `run`, Audit, `explain` and `test` all use it."""
