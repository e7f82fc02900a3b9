"""A throwaway Kubernetes cluster for tests, the demo and benchmarks. See CONTRIBUTING.md."""
