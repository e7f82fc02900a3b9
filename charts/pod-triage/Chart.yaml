apiVersion: v2
name: pod-triage
description: Says why a Kubernetes pod is stuck or failed, and ends its workload when a rule asks.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [batch, jobs, diagnosis]
