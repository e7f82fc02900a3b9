"""Says why a Kubernetes pod is stuck or failed, and ends its workload when a rule asks."""
