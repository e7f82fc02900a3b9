"""Takes the steps that plans give, and decides nothing. Every write to a workload passes the gate."""
