"""Addresses inside a cluster's network namespace, all from ranges that are never routed."""

NODE_NAME = "test-node"
NODE_IP = "192.0.2.1"
POD_RANGE = "198.18.0.0/16"
SPARE_POD_RANGE = "198.19.{}.0/24"  # filled in with the spare node's number
SERVICE_RANGE = "203.0.113.0/24"
API_SERVICE_IP = "203.0.113.1"
DNS_IP = "203.0.113.10"  # nothing answers here, but the kubelet warns on every pod unless it is given an address
