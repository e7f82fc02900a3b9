"""A stand-in for the node where no container can run. It plays what a real kubelet was recorded doing."""
