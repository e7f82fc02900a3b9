"""The test cases that `triage test` runs."""
