"""Works out what `triage explain` and `triage test` say about some objects. All of it is pure."""
