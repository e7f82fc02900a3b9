"""Tells people what has happened to a workload, or would have."""
