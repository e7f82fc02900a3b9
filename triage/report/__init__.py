"""Sums up the TriageRecords of a period."""
