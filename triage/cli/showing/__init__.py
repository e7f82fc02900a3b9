"""The forms that `triage explain` prints."""
