"""Keeps a TriageRecord for each episode that was told of, within bounds for each namespace."""
