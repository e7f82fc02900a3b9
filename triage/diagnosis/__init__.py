"""What is wrong with a pod or Job: pure functions of a snapshot and the time."""
