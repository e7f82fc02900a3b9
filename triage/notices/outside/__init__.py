"""Sends messages to Alertmanager and to a webhook, each through a bounded queue of its own."""
