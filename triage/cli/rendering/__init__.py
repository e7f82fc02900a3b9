"""Renders what `triage explain` prints."""
