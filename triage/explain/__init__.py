"""Reads clusters and dumps, and describes their plans and verdicts, for `triage explain` and `triage test`."""
