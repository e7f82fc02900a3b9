"""Where `triage explain` gets its objects and policies: dumps, or a cluster."""
