"""Measures the controller, beside other watchers in the same run. See docs/performance.md."""
